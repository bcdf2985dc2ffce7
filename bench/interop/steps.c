/* usage: steps STEPS LIGHT HEAVY REGION_US
 * Two ranks of MPI and OpenMP that know nothing of Claims. In each step one runs LIGHT regions and
 * the other HEAVY, and they meet in an all-reduce and change places. A region takes REGION_US on
 * one core. The cost is that of a step. */
#include "work.h"

#include <bench.h>
#include <mpi.h>

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const long steps = bench_argument(argc, argv, 1), region_us = bench_argument(argc, argv, 4);
    const long regions[] = {bench_argument(argc, argv, 2), bench_argument(argc, argv, 3)};
    double answer = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    const double begin = bench_now();
    for (long step = 0; step < steps; step++) {
        double sum = 0;
        for (long i = 0; i < regions[(step + rank) % 2]; i++)
            sum += parallel_work(region_us);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        answer += sum;
    }
    if (rank == 0) {
        bench_report("cost", 1e6 * (bench_now() - begin) / (double)steps);
        bench_report("answer", answer);
    }
    return MPI_Finalize();
}
