/* usage: cholesky-RUNTIME TILE_SIDE TILES
 * The factorization of examples/cholesky.h on two cores, or its steps as OpenMP tasks. */
#include "cholesky_step.h"
#include "whole_runs.h"

#ifdef _OPENMP
static void factor(const struct tiled_matrix *matrix)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    for (size_t k = 0; k < matrix->tiles; k++) {
        for (size_t i = k; i < matrix->tiles; i++) {
            for (size_t j = k; j <= i; j++) {
                /* clang-format off */
#pragma omp task firstprivate(i, j, k) depend(inout : tile_at(matrix, i, j)[0]) \
    depend(in : tile_at(matrix, i, k)[0], tile_at(matrix, j, k)[0])
                /* clang-format on */
                shared_factor_step(matrix, i, j, k);
            }
        }
    }
}
#else
#define factor_step shared_factor_step
#include "../../examples/cholesky.h"

#include <claimed.h>
#endif

static size_t side, tiles;
static double last_element;

static double time_factoring(void)
{
    const struct tiled_matrix matrix = sample_matrix(tiles, side);
    bench_require(matrix.elements != NULL, "there is no memory");
    const double began = bench_now();
    factor(&matrix);
    const double seconds = bench_now() - began;
    last_element = *element_at(&matrix, tiles * side - 1, tiles * side - 2);
    free(matrix.elements);
    return seconds;
}

static int measure(int argc, char **argv)
{
    side = (size_t)bench_argument(argc, argv, 1);
    tiles = (size_t)bench_argument(argc, argv, 2);
    report_runs(time_factoring);
    bench_report("answer", last_element);
    return 0;
}

int main(int argc, char **argv)
{
#ifdef _OPENMP
    return measure(argc, argv);
#else
    return claim_main_with(bench_constraint("cores(2) && places(1)"), argc, argv, measure);
#endif
}
