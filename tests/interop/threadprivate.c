/* usage: threadprivate SIZE. Each thread keeps data from the first region, while the ranks take
 * turns at waiting. Every team must have that size. */
#include "require.h"

#include <mpi.h>
#include <omp.h>

static int mark;
#pragma omp threadprivate(mark)

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const long size = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    REQUIRE(omp_get_max_threads() == size);
#pragma omp parallel
    mark = 1 + omp_get_thread_num();
    for (int step = 0; step < 4; step++) {
        for (int i = 0; step % 2 == rank && i < 20; i++) {
#pragma omp parallel
            {
                REQUIRE(omp_get_num_threads() == size && mark == 1 + omp_get_thread_num());
                nap(100);
            }
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
