/* Two ranks whose loads are 3 to 1 and change places at each step. A step is 200 regions of 1 ms on
 * one core, so 100 ms if both cores are kept busy. Built with and without Claims. */
#include "work.h"

#include <bench.h>
#include <mpi.h>

#ifdef WITH_CLAIMS
#include <claims/omp.h>
#endif

enum { STEPS = 6, LIGHT_REGIONS = 50, REGION_US = 1000 };

static void simulate(void *arg)
{
    (void)arg;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double answer = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    const double begin = bench_now();
    for (int step = 0; step < STEPS; step++) {
        double sum = 0;
        for (int i = 0; i < ((step + rank) % 2 ? 3 : 1) * LIGHT_REGIONS; i++)
            sum += parallel_work(REGION_US);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        answer += sum;
    }
    if (rank == 0) {
        bench_report("cost", 1e3 * (bench_now() - begin) / STEPS);
        bench_report("answer", answer);
    }
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#ifdef WITH_CLAIMS
    claim_constraint *want = claim_constraint_parse("cores(1,2) && elastic");
    claim_t claim;
    BENCH_OK(claim_invade(want, &claim));
    BENCH_OK(claim_infect(claim, simulate, NULL, 0));
    BENCH_OK(claim_retreat(claim));
    claim_constraint_free(want);
#else
    simulate(NULL);
#endif
    MPI_Finalize();
    return 0;
}
