/* usage: irregular-dot-blas dot|sum SIZE REPEATS
 * As kernels_claims.c. BLAS has no plain sum, so dasum stands for it. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

double ddot_(const int *n, const double *x, const int *x_step, const double *y, const int *y_step);
double dasum_(const int *n, const double *x, const int *step);

int main(int argc, char **argv)
{
    enum { HUGE_PAGE = 2 << 20 };
    const int size = (int)bench_argument(argc, argv, 2), one = 1;
    const long repeats = bench_argument(argc, argv, 3);
    const size_t bytes = (2 * (size_t)size * sizeof(double) / HUGE_PAGE + 1) * HUGE_PAGE;
    double *a = aligned_alloc(HUGE_PAGE, bytes), start = 0, total = 0;
    bench_require(a != NULL, "no memory");
    madvise(a, bytes, MADV_HUGEPAGE);
    for (int i = 0; i < 2 * size; i++)
        a[i] = sin(0.37 * i) + 0.1;
    const bool is_dot = strcmp(argv[1], "dot") == 0;
    for (long repeat = -repeats; repeat < repeats; repeat++) {
        start = repeat == 0 ? bench_now() : start;
        total += is_dot ? ddot_(&size, a, &one, a + size, &one) : dasum_(&size, a, &one);
    }
    bench_report("cost", (bench_now() - start) * 1e6 / (double)repeats);
    free(a);
    return !isfinite(total);
}
