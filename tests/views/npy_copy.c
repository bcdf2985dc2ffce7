/* usage: npy-copy FILE...  Loads each file onto three places, and saves it as FILE.out. */
#include "tests/support/support.h"

#include <limits.h>
#include <stdio.h>

static int copy_files(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s.out", argv[i]);
        const claim_array_spec spec = {.split = {i % 2 ? CLAIM_BLOCK : CLAIM_CYCLIC}};
        claim_array array;
        if (claim_array_load(claim_current(), argv[i], &spec, &array) != CLAIM_OK ||
            claim_array_save(array, path) != CLAIM_OK) {
            (void)fprintf(stderr, "%s\n", claim_error());
            return 1;
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
    simulate_tiles(3, 1);
    claim_constraint *want = claim_pe_quantity(3, 3);
    const int result = claim_main_with(want, argc, argv, copy_files);
    claim_constraint_free(want);
    return result;
}
