/* usage: irregular-lu-scalapack N BLOCK
 * The matrix of examples/irregular/lu.c, on a grid of one row. */
#include "bench.h"
#include "dense.h"

#include <mpi.h>
#include <stdlib.h>

void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
int numroc_(const int *n, const int *block, const int *rank, const int *first, const int *size);
void pdgetrf_(const int *m, const int *n, double *a, const int *row, const int *column,
              const int *descriptor, int *pivots, int *info);

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const int n = (int)bench_argument(argc, argv, 1), block = (int)bench_argument(argc, argv, 2);
    int rank = 0, size = 0, context = 0, info = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    Cblacs_get(0, 0, &context);
    Cblacs_gridinit(&context, "R", 1, size);
    const int columns = numroc_(&n, &block, &rank, &(int){0}, &size);
    double *a = calloc((size_t)n * (size_t)columns + 1, sizeof *a);
    int *pivots = calloc((size_t)n + (size_t)block, sizeof *pivots);
    bench_require(a != NULL && pivots != NULL, "no memory");
    for (int j = 0; j < columns; j++) {
        const int column = (j / block * size + rank) * block + j % block;
        for (size_t i = 0; i < (size_t)n; i++)
            a[(size_t)j * (size_t)n + i] = dense_element(i, (size_t)column);
    }
    const int descriptor[] = {1, context, n, n, block, block, 0, 0, n};
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = bench_now();
    pdgetrf_(&n, &n, a, &(int){1}, &(int){1}, descriptor, pivots, &info);
    MPI_Barrier(MPI_COMM_WORLD);
    bench_require(info == 0, "pdgetrf failed");
    if (rank == 0)
        bench_report("cost", bench_now() - start);
    free(pivots);
    free(a);
    return MPI_Finalize();
}
