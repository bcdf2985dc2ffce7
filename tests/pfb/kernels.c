/* The other suites check the fastest kernels. This one holds the others to the same bits. */
#include "library/execute/kernels.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

enum { WIDEST = 27, ROWS = 3, ROOM = WIDEST * ROWS + 2 * ROW_LANES, RESULTS = 40 };

struct results {
    double cells[RESULTS][ROOM];
    uint64_t counts[RESULTS];
    size_t used;
};

static void fill(double *values, bool swapped, uint64_t *seed)
{
    const double special[] = {PFB_NO_DATA, PFB_NO_DATA, 0, -0.0, 1, INFINITY, -NAN};
    for (size_t i = 0; i < ROOM; i++) {
        const uint64_t pick = random_below(seed, 100);
        const double value = pick < 7 ? special[pick] : (double)random_below(seed, 9999) / 999 - 3;
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        memcpy(&values[i], &(uint64_t){swapped ? __builtin_bswap64(bits) : bits}, sizeof bits);
    }
}

/* Keeps what counts of `scratch`, with every NaN that is not a gap made the same. */
static void keep(struct results *results, double *scratch, size_t count, uint64_t number)
{
    results->counts[results->used] = number;
    double *kept = memcpy(results->cells[results->used++], scratch, count * sizeof *scratch);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &kept[i], sizeof bits);
        if (isnan(kept[i]) && bits != GAP)
            kept[i] = NAN;
    }
    memset(scratch, 0, ROOM * sizeof *scratch);
}

static void exercise(const struct kernels *kernels, uint64_t seed, struct results *results)
{
    double inputs[2][ROOM], out[ROOM] = {0}, stopped[ROOM] = {0};
    const size_t width = 1 + seed % WIDEST, count = width * ROWS;
    fill(inputs[0], true, &seed);
    fill(inputs[1], false, &seed);
    const uint64_t no_data = UINT64_C(0xc7efffffe0000000);
    const struct cells a = {inputs[0] + ROW_LANES, __builtin_bswap64(no_data), true};
    const struct cells b = {inputs[1] + ROW_LANES, no_data, false};

    memset(results, 0, sizeof *results);
    for (pfb_operator op = PFB_ADD; op <= PFB_FILL; op++) {
        kernels->combine(op, out, a, b, count);
        keep(results, out, count, 0);
    }
    for (pfb_reduction op = PFB_SUM; op <= PFB_LAST; op++) {
        keep(results, out, count,
             kernels->fold_across(op, out, 1, &(struct cell_rows){a, ROWS, 0, width, 0}, 1));
        keep(results, out, width,
             kernels->fold_across(op, out, 0, &(struct cell_rows){b, 1, 0, width, 0}, ROWS));
        kernels->fold_along(op, out, &(struct cell_rows){b, ROWS, 0, width, 2 * width});
        keep(results, out, ROWS,
             kernels->fold_along(op, out, &(struct cell_rows){a, ROWS, width, width, 2 * width}));
    }
    kernels->storage(out, (struct cells[]){a, b, b, a}, 0.3, count);
    keep(results, out, count, kernels->count_gaps(a, count));
    kernels->rise(out, stopped, a, b, count);
    kernels->rise(out, stopped, b, a, count);
    keep(results, out, count, 0);
    keep(results, out, count, kernels->encode(out, a, count, -1, false));
    const struct extremes extremes = kernels->extremes(a, count);
    out[0] = extremes.min + 0;
    out[1] = extremes.max + 0;
    keep(results, out, 2, extremes.missing);
    memcpy(out, a.values, count * sizeof *out);
    kernels->decode(out, count, true, (double[]){0, NAN}, 2);
    keep(results, out, count, 0);
}

static void compare_with_the_best(const struct kernels *kernels)
{
    static struct results expected, found;
    for (uint64_t seed = 0; seed < 500; seed++) {
        exercise(kernels_best(), seed, &expected);
        exercise(kernels, seed, &found);
        if (memcmp((char *)&found, (char *)&expected, sizeof found) != 0)
            cr_assert_fail("seed %zu", (size_t)seed);
    }
}

Test(kernels, agree_on_every_instruction_set, .timeout = 60)
{
    if (kernels_best() == &kernels_plain)
        cr_skip_test("this processor runs only one set of kernels");
    compare_with_the_best(&kernels_plain);
#if defined(__x86_64__)
    compare_with_the_best(&kernels_avx2);
#endif
}
