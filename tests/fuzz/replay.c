/* Stands in for libFuzzer: runs a target once on each file in a folder. */
#include "fuzz.h"

#include <ftw.h>

static unsigned input_count;

static int replay(const char *path, const struct stat *facts, int type, struct FTW *position)
{
    (void)position;
    if (type != FTW_F)
        return 0;
    (void)fprintf(stderr, "%s\n", path);
    const size_t size = (size_t)facts->st_size;
    uint8_t *data = malloc(size);
    FILE *file = fopen(path, "rb");
    REQUIRE(data != NULL && file != NULL && fread(data, 1, size, file) == size);
    (void)fclose(file);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
    input_count++;
    return 0;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && nftw(argv[1], replay, 4, 0) == 0 && input_count > 0);
    return 0;
}
