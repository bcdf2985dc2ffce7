/* The general saxpy on two arrays that lie together. With BY_HAND it has no broadcast.
 * usage: opt-saxpy ROWS COLUMNS PLACES */
#include "bench.h"

#include <claims.h>

static claim_view x, y;

static void add_multiple(const claim_part *parts, void *arg)
{
    const double alpha = *(double *)arg;
    for (size_t i = 0; i < parts[0].count[0]; i++) {
        double *to = claim_part_row(&parts[0], (ptrdiff_t)i);
        const double *from = claim_part_row(&parts[1], (ptrdiff_t)i);
        for (size_t j = 0; j < parts[0].count[1]; j++)
            to[j] += alpha * from[j * (size_t)parts[1].stride[1]];
    }
}

static void saxpy(double alpha, claim_view to, claim_view from)
{
    claim_view near = from;
#ifndef BY_HAND
    claim_check(claim_view_broadcast(from, to, &near));
#endif
    claim_check(claim_view_for(2, (claim_view[]){to, near}, add_multiple, &alpha, sizeof alpha));
#ifndef BY_HAND
    claim_check(claim_array_destroy(near.array));
#endif
}

static void batch(long count)
{
    while (count-- > 0)
        saxpy(0.5, y, x);
}

static void set_to_one(const claim_part *part, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < part->count[0]; i++)
        for (size_t j = 0; j < part->count[1]; j++)
            ((double *)claim_part_row(part, (ptrdiff_t)i))[j] = 1;
}

static claim_view ones(size_t rows, size_t columns)
{
    const claim_array_spec spec = {.type = CLAIM_F64,
                                   .dims = 2,
                                   .shape = {rows, columns},
                                   .split = {CLAIM_WHOLE, CLAIM_BLOCK}};
    claim_array array;
    claim_check(claim_array_create(claim_current(), &spec, &array));
    claim_check(claim_array_for(1, &array, set_to_one, NULL, 0));
    return claim_view_of(array);
}

static int app(int argc, char **argv)
{
    const size_t rows = (size_t)bench_argument(argc, argv, 1);
    const size_t columns = (size_t)bench_argument(argc, argv, 2);
    const unsigned places = (unsigned)bench_argument(argc, argv, 3);
    claim_constraint *want =
        claim_and(claim_pe_quantity(2, 2), claim_place_quantity(places, places));
    claim_check(claim_reinvade_with(claim_current(), want, NULL, NULL));
    claim_constraint_free(want);
    x = ones(rows, columns);
    y = ones(rows, columns);
    double sum;
    batch(4);
    claim_check(claim_view_reduce(y, CLAIM_SUM, &sum));
    bench_report("answer", sum);
    bench_report("cost", bench_nanoseconds_each(batch) / 1e3);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
