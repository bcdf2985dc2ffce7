/* usage: stencil-openmp SIZE SWEEPS. Times several runs of so many sweeps, an even number. */
#include "kernels.h"

#include <bench.h>
#include <omp.h>

int main(int argc, char **argv)
{
    const size_t size = (size_t)bench_argument(argc, argv, 1), stride = size + 2;
    const long sweeps = bench_argument(argc, argv, 2);
    double *grids[2], times[STENCIL_RUNS];
    for (int i = 0; i < 2; i++)
        grids[i] = (double *)huge_pages(stride * stride * sizeof(double)) + stride + 1;
    omp_set_num_threads(2);
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            grids[0][i * stride + j] = grids[1][i * stride + j] = initial_value(i, j);

    for (int run = 0; run < STENCIL_RUNS; run++) {
        const double start = bench_now();
#pragma omp parallel
        for (long sweep = 0; sweep < sweeps; sweep++) {
            double *to = grids[1 - sweep % 2], *from = grids[sweep % 2];
#pragma omp for schedule(static)
            for (size_t i = 0; i < size; i++)
                sweep_row(to + i * stride, from + i * stride, (ptrdiff_t)stride, size);
        }
        times[run] = (bench_now() - start) / (double)sweeps;
    }
    double squares = 0;
#pragma omp parallel for reduction(+ : squares)
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            squares += grids[0][i * stride + j] * grids[0][i * stride + j];
    bench_report("cost", bench_quantile(times, STENCIL_RUNS, 0.5) * 1e6);
    bench_report("answer", squares);
    return 0;
}
