/* The product of a matrix's transpose and itself, through dgemm. Sampling is part of the cost.
 * usage: opt-gram N CALLS */
#include "bench.h"

#include <cblas.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const int n = (int)bench_argument(argc, argv, 1);
    const long calls = bench_argument(argc, argv, 2);
    const size_t size = (size_t)n * (size_t)n;
    double *a = malloc(size * sizeof *a), *c = malloc(size * sizeof *c), sum = 0;
    bench_require(a != NULL && c != NULL, "out of memory");
    for (size_t i = 0; i < size; i++)
        a[i] = c[i] = (double)(i * i % 101) / 100;
    const double start = bench_now();
    for (long call = 0; call < calls; call++)
        cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 0, c, n);
    bench_report("cost", (bench_now() - start) / (double)calls * 1e6);
    for (size_t i = 0; i < size; i++)
        sum += c[i] * (double)(i % 7);
    bench_report("answer", sum);
    free(a);
    free(c);
    return 0;
}
