/* usage: fortran-host PLUGIN, as two ranks. One of them calls MPI from C, and one from Fortran. */
#include "require.h"

#include <dlfcn.h>
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank, ranks = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int (*count_ranks)(void);
    *(void **)&count_ranks = dlsym(dlopen(argv[1], RTLD_NOW), "count_ranks");
    REQUIRE(count_ranks != NULL);
    if (rank == 0)
        MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD);
    else
        ranks = count_ranks();
    REQUIRE(ranks == 2);
    return MPI_Finalize();
}
