/* See kernels.h. */
#include "bench.h"
#include "kernels.h"

#include <mpi.h>
#include <string.h>

enum { RANKS = 2, TILE = 32 };

static int rank;
static size_t size;
static long repeats;
static void *memory[4];

/* One message each way, whose length is the count. A rank's own updates go meanwhile. */
static void update(void)
{
    uint64_t *table = memory[0], buckets[RANKS][LOOK_AHEAD], came[LOOK_AHEAD];
    uint64_t last = first_update((unsigned)rank);
    const size_t half = size / RANKS;
    for (long repeat = 0; repeat < repeats; repeat++) {
        int counts[RANKS] = {0}, count = 0;
        for (size_t k = 0; k < LOOK_AHEAD; k++) {
            last = next_update(last);
            const int owner = (last & half) != 0;
            buckets[owner][counts[owner]++] = last;
        }
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(came, LOOK_AHEAD, MPI_UINT64_T, !rank, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(buckets[!rank], counts[!rank], MPI_UINT64_T, !rank, 0, MPI_COMM_WORLD,
                  &requests[1]);
        for (int k = 0; k < counts[rank]; k++)
            table[buckets[rank][k] & (half - 1)] += buckets[rank][k];
        MPI_Waitall(2, requests, statuses);
        MPI_Get_count(&statuses[0], MPI_UINT64_T, &count);
        for (int k = 0; k < count; k++)
            table[came[k] & (half - 1)] += came[k];
    }
}

static void exchange(size_t face)
{
    double *edge = memory[0], *halo = memory[1];
    for (long repeat = 0; repeat < repeats; repeat++) {
        memset(edge, (int)repeat, face * sizeof *edge);
        MPI_Request requests[2];
        MPI_Irecv(halo, (int)face, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(edge, (int)face, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

static void transpose(void)
{
    const size_t half = size / RANKS;
    double *from = memory[0], *to = memory[1], *sent = memory[2], *came = memory[3];
    for (size_t j0 = 0; j0 < size; j0 += TILE)
        for (size_t i0 = 0; i0 < half; i0 += TILE)
            for (size_t j = j0; j < j0 + TILE; j++)
                for (size_t i = i0; i < i0 + TILE; i++)
                    sent[j * half + i] = from[i * size + j];
    MPI_Alltoall(sent, (int)(half * half), MPI_DOUBLE, came, (int)(half * half), MPI_DOUBLE,
                 MPI_COMM_WORLD);
    for (size_t r = 0; r < RANKS; r++)
        for (size_t j = 0; j < half; j++)
            memcpy(&to[j * size + r * half], &came[(r * half + j) * half], half * sizeof *to);
}

static void run(const char *work)
{
    if (strcmp(work, "random-access") == 0)
        update();
    else if (strncmp(work, "halo", 4) == 0)
        exchange(strcmp(work, "halo-3") == 0 ? size * size : size);
    else
        for (long repeat = 0; repeat < repeats; repeat++)
            if (strcmp(work, "transpose") == 0)
                transpose();
            else
                MPI_Allreduce(MPI_IN_PLACE, memory[0], (int)size, MPI_DOUBLE, MPI_SUM,
                              MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    size = (size_t)bench_argument(argc, argv, 2);
    repeats = bench_argument(argc, argv, 3);
    const bool is_square = strcmp(argv[1], "transpose") == 0 || strcmp(argv[1], "halo-3") == 0;
    for (int k = 0; k < 4; k++)
        memory[k] = allocate((is_square ? size * size : size) * sizeof(double));
    run(argv[1]);
    const double start = bench_now();
    run(argv[1]);
    const double cost = (bench_now() - start) * 1e6 / (double)repeats;
    uint64_t sum = 0;
    for (size_t i = 0; i < size / RANKS; i++)
        sum += ((const uint64_t *)memory[0])[i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        bench_report("cost", cost);
    if (rank == 0 && strcmp(argv[1], "random-access") == 0)
        bench_report("answer", (double)(sum >> 44));
    return MPI_Finalize();
}
