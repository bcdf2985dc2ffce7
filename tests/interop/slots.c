/* usage: slots asks|counts. The program learns a team's size once, in that way. In each step every
 * thread overwrites its slot, and that many slots are summed. */
#include "require.h"

#include <mpi.h>
#include <omp.h>

enum { ITEMS = 120, MOST_THREADS = 8 };

static int count_threads(void)
{
    int threads = 0;
#pragma omp parallel
#pragma omp master
    threads = omp_get_num_threads();
    return threads;
}

int main(int argc, char **argv)
{
    int provided, slots[MOST_THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    REQUIRE(argc == 2);
    const int threads = strcmp(argv[1], "asks") == 0 ? omp_get_max_threads() : count_threads();
    for (int step = 0; step < 3; step++) {
#pragma omp parallel
        {
            int own = 0;
            for (int i = omp_get_thread_num(); i < ITEMS; i += omp_get_num_threads())
                own++;
            slots[omp_get_thread_num()] = own;
        }
        int sum = 0;
        for (int i = 0; i < threads; i++)
            sum += slots[i];
        REQUIRE(sum == ITEMS);
    }
    return MPI_Finalize();
}
