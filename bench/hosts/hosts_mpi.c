/* Usage: hosts-mpi at BYTES | team | barrier | all-reduce   on two ranks
 *        hosts-mpi grow                                     on one */
#include "bench.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static int rank;
static void (*step)(void);
static unsigned char *message;
static int message_size;

static void ping_pong(void)
{
    if (rank == 0)
        MPI_Send(message, message_size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(message, message_size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(message, message_size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void all_reduce(void)
{
    double value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    bench_require(value == 2, "the sum is wrong");
}

/* Rank 0 says how many steps to take, and 0 at the end. */
static long take_steps(long count)
{
    MPI_Bcast(&count, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    for (long i = 0; i < count; i++)
        step();
    return count;
}

static void batch(long count)
{
    take_steps(count);
}

static void time_steps(void (*each)(void))
{
    step = each;
    if (rank == 0)
        bench_report("cost", bench_nanoseconds_each(batch) / 1e3);
    while (take_steps(0) > 0)
        continue;
}

static void time_ping_pong(int size)
{
    message_size = size;
    message = malloc((size_t)size);
    bench_require(message != NULL, "no message of that size");
    memset(message, 1, (size_t)size);
    time_steps(ping_pong);
    free(message);
}

/* Until the new rank has answered. Both the parent and the new rank come here. */
static void time_growth(char **argv)
{
    MPI_Comm link = MPI_COMM_NULL;
    MPI_Comm_get_parent(&link);
    const int is_new = link != MPI_COMM_NULL;
    const double began = bench_now();
    if (!is_new)
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link,
                       MPI_ERRCODES_IGNORE);
    MPI_Comm merged = MPI_COMM_NULL;
    MPI_Intercomm_merge(link, is_new, &merged);
    MPI_Barrier(merged);
    if (!is_new)
        bench_report("cost", (bench_now() - began) * 1e3);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&link);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *work = argc > 1 ? argv[1] : "";
    if (strcmp(work, "at") == 0)
        time_ping_pong((int)bench_argument(argc, argv, 2));
    else if (strcmp(work, "team") == 0)
        time_ping_pong(1);
    else if (strcmp(work, "grow") == 0)
        time_growth(argv);
    else if (strcmp(work, "barrier") == 0)
        time_steps(barrier);
    else if (strcmp(work, "all-reduce") == 0)
        time_steps(all_reduce);
    else
        bench_fail("no such work");
    MPI_Finalize();
    return 0;
}
