/* Two ranks on two cores. This makes only those calls of OpenMP's with which a team of one runs
 * without the runtime, and looks up any others by name. */
#include "require.h"

#include <dlfcn.h>
#include <mpi.h>
#include <omp.h>

static void set_threads(int count)
{
    void (*set)(int);
    *(void **)&set = dlsym(RTLD_DEFAULT, "omp_set_num_threads");
    set(count);
}

/* Returns the team's size. */
__attribute__((noinline)) static int sum_up(long nap_us)
{
    int sum = 0, size = 0;
#pragma omp parallel
    {
        set_threads(5);
        if (nap_us > 0)
            nap(nap_us);
#pragma omp atomic
        size++;
#pragma omp for reduction(+ : sum)
        for (int i = 1; i <= 10; i++)
            sum += i;
    }
    REQUIRE(sum == 55 && size <= 2);
    return size;
}

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    REQUIRE(sum_up(0) == 2);
    REQUIRE(sum_up(0) == 1);
    REQUIRE(omp_get_max_threads() == 2 && sum_up(0) == 2);
    PMPI_Barrier(MPI_COMM_WORLD);
    while (rank == 0 && sum_up(100) != 2)
        continue;
    return MPI_Finalize();
}
