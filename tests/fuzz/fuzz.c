#include "fuzz.h"

#include "tests/support/support.h"

#include <ftw.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: not true: %s\nthe last error: %s\n", file, line, condition,
                  claim_error());
    abort();
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    REQUIRE(text != NULL);
    return text;
}

const char *fuzz_file(const void *data, size_t size)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", MFD_CLOEXEC);
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    REQUIRE(pwrite(file, data, size, 0) == (ssize_t)size && ftruncate(file, (off_t)size) == 0);
    return path;
}

static char folder[] = "/tmp/claims-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *position)
{
    (void)facts, (void)type, (void)position;
    return remove(path);
}

static void remove_folder(void)
{
    (void)nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_path(const char *name)
{
    static char paths[2][128];
    static size_t calls;
    if (calls == 0)
        REQUIRE(mkdtemp(folder) != NULL && atexit(remove_folder) == 0);
    char *path = paths[calls++ % 2];
    (void)snprintf(path, sizeof *paths, "%s/%s", folder, name);
    return path;
}

claim_t fuzz_claim(void)
{
    static claim_t claim;
    if (claim.id == 0) {
        simulate_tiles(2, 2);
        claim_constraint *want = claim_pe_quantity(4, 4);
        REQUIRE(claim_invade(want, &claim) == CLAIM_OK);
        claim_constraint_free(want);
    }
    return claim;
}

bool is_sentence(const char *text)
{
    for (const char *at = text; *at != '\0'; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            return false;
    return *text != '\0';
}
