/* usage: core-pass passes|returns, as two ranks that know nothing of Claims. Rank 1 waits in MPI.
 * Its core `passes` from when rank 0 starts a region until that region's second thread runs, and
 * `returns` from when rank 0 sends until rank 1 runs its own code again. */
#include <bench.h>

#include <mpi.h>
#include <omp.h>
#include <string.h>

enum { ROUNDS = 1000 };
#define SETTLING_SECONDS 100e-6

static void work_until(double end)
{
    while (bench_now() < end)
        continue;
}

/* Negative if the region had no second thread. */
static double time_region(void)
{
    const double begin = bench_now();
    double arrival = 0;
#pragma omp parallel
    {
        if (omp_get_thread_num() == 1)
            arrival = bench_now();
        work_until(begin + SETTLING_SECONDS);
    }
    return arrival - begin;
}

int main(int argc, char **argv)
{
    static double times[ROUNDS];
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    bench_require(argc == 2, "usage: core-pass passes|returns");
    for (int round = 0; round < ROUNDS; round++) {
        double sent;
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            work_until(bench_now() + SETTLING_SECONDS);
            for (int tries = 0; (times[round] = time_region()) < 0; tries++)
                bench_require(tries < 10 * ROUNDS, "no core is lent");
            sent = bench_now();
            MPI_Send(&sent, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            times[round] = bench_now() - sent;
            work_until(bench_now() + SETTLING_SECONDS);
        }
    }
    if (rank == (strcmp(argv[1], "returns") == 0))
        bench_report("cost", 1e6 * bench_quantile(times, ROUNDS, 0.5));
    return MPI_Finalize();
}
