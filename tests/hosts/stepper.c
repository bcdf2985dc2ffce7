/* Usage: stepper FOLDER STEPS
 *
 * Goes on from the checkpoint in FOLDER, or starts at step 0, and saves after each of STEPS steps.
 * Its array is split by columns, and must always hold what its step says. */
#include <claims.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 512, COLUMNS = 1024 };

static void advance(const claim_part *piece, void *step)
{
    const int64_t from = *(const int64_t *)step;
    for (size_t i = 0; i < piece->count[0]; i++) {
        int64_t *row = claim_part_row(piece, (ptrdiff_t)i);
        for (size_t j = 0; j < piece->count[1]; j++) {
            const int64_t position =
                (int64_t)((piece->first[0] + i) * COLUMNS + piece->first[1] + j);
            if (row[j] != from * position)
                claim_fail(CLAIM_FAILED, "the array does not fit its step");
            row[j] += position;
        }
    }
}

static claim_status take_steps(const char *folder, long steps)
{
    const claim_array_spec spec = {.type = CLAIM_I64,
                                   .dims = 2,
                                   .shape = {ROWS, COLUMNS},
                                   .split = {CLAIM_WHOLE, CLAIM_BLOCK}};
    claim_named_array named = {.name = "u"};
    int64_t step = 0;
    const claim_state state = {"stepper", &named, 1, &step, sizeof step};
    claim_status status = claim_array_create(claim_current(), &spec, &named.array);
    if (status == CLAIM_OK)
        status = claim_restore(folder, &state, &(bool){false});
    while (status == CLAIM_OK && steps-- > 0) {
        status = claim_array_for(1, &named.array, advance, &step, sizeof step);
        step++;
        if (status == CLAIM_OK)
            status = claim_checkpoint(folder, &state);
        if (status == CLAIM_OK && (printf("%ld\n", (long)step) < 0 || fflush(stdout) != 0))
            break;
    }
    return status;
}

static int app(int argc, char **argv)
{
    if (argc == 3 && take_steps(argv[1], strtol(argv[2], NULL, 10)) == CLAIM_OK)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", claim_error());
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    claim_constraint *all = claim_constraint_parse("cores(1,all)");
    const int result = claim_main_with(all, argc, argv, app);
    claim_constraint_free(all);
    return result;
}
