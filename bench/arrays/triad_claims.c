/* usage: triad-claims ELEMENTS */
#include "kernels.h"

#include <claimed.h>

static void fill(const claim_part *parts, void *arg)
{
    (void)arg;
    double *a = parts[0].data, *b = parts[1].data, *c = parts[2].data;
    for (size_t i = 0; i < parts[0].size; i++) {
        a[i] = 0;
        b[i] = initial_value(0, parts[0].first[0] + i);
        c[i] = initial_value(1, parts[0].first[0] + i);
    }
}

static void triad_piece(const claim_part *parts, void *arg)
{
    (void)arg;
    triad(parts[0].data, parts[1].data, parts[2].data, parts[0].size);
}

static void measure(void *count)
{
    const claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {*(size_t *)count}};
    claim_array arrays[3];
    for (int i = 0; i < 3; i++)
        BENCH_OK(claim_array_create(claim_current(), &spec, &arrays[i]));
    BENCH_OK(claim_array_for(3, arrays, fill, NULL, 0));
    double times[TRIAD_PASSES];
    for (size_t pass = 0; pass < TRIAD_PASSES; pass++) {
        const double start = bench_now();
        BENCH_OK(claim_array_for(3, arrays, triad_piece, NULL, 0));
        times[pass] = bench_now() - start;
    }
    double sum;
    BENCH_OK(claim_array_reduce(arrays[0], CLAIM_SUM, &sum));
    bench_report("cost", bench_quantile(times, TRIAD_PASSES, 0.5) * 1e6);
    bench_report("answer", sum);
}

int main(int argc, char **argv)
{
    size_t count = (size_t)bench_argument(argc, argv, 1);
    bench_in_claim("cores(2)", measure, &count);
    return 0;
}
