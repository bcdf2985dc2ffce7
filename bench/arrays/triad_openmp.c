/* usage: triad-openmp ELEMENTS */
#include "kernels.h"

#include <bench.h>
#include <omp.h>

int main(int argc, char **argv)
{
    const size_t count = (size_t)bench_argument(argc, argv, 1);
    double *a = huge_pages(count * sizeof *a), *b = huge_pages(count * sizeof *b);
    double *c = huge_pages(count * sizeof *c), times[TRIAD_PASSES];
    omp_set_num_threads(2);
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < count; i++) {
        a[i] = 0;
        b[i] = initial_value(0, i);
        c[i] = initial_value(1, i);
    }
    for (size_t pass = 0; pass < TRIAD_PASSES; pass++) {
        const double start = bench_now();
#pragma omp parallel
        {
            const size_t thread = (size_t)omp_get_thread_num(), begin = count * thread / 2;
            triad(a + begin, b + begin, c + begin, count * (thread + 1) / 2 - begin);
        }
        times[pass] = bench_now() - start;
    }
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += a[i];
    bench_report("cost", bench_quantile(times, TRIAD_PASSES, 0.5) * 1e6);
    bench_report("answer", sum);
    return 0;
}
