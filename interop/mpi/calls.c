/* libclaims-mpi: MPI's blocking calls, for C and C++. */
#include "interop/mpi/await.h"

#define WRAP(name, wait, parameters, ...)                                                          \
    EXPORTED int MPI_##name parameters                                                             \
    {                                                                                              \
        const bool lent = (wait);                                                                  \
        const int result = PMPI_##name(__VA_ARGS__);                                               \
        take_back_if(lent);                                                                        \
        return result;                                                                             \
    }

#define COLLECTIVE(name, parameters, ...) WRAP(name, await_ranks(comm), parameters, __VA_ARGS__)

/* What collectives send and receive: as much for each rank, or an amount of its own. */
#define EVEN(side) int side##_count, MPI_Datatype side##_type
#define UNEVEN(side) const int side##_counts[], const int side##_starts[], MPI_Datatype side##_type
#define PASS_EVEN(side) side, side##_count, side##_type
#define PASS_UNEVEN(side) side, side##_counts, side##_starts, side##_type

#define ROOTED(name, SENT, RECEIVED)                                                               \
    COLLECTIVE(name,                                                                               \
               (const void *from, SENT(from), void *to, RECEIVED(to), int root, MPI_Comm comm),    \
               PASS_##SENT(from), PASS_##RECEIVED(to), root, comm)
#define ROOTLESS(name, SENT, RECEIVED)                                                             \
    COLLECTIVE(name, (const void *from, SENT(from), void *to, RECEIVED(to), MPI_Comm comm),        \
               PASS_##SENT(from), PASS_##RECEIVED(to), comm)
#define REDUCTION(name, count_parameter)                                                           \
    COLLECTIVE(name,                                                                               \
               (const void *from, void *to, count_parameter, MPI_Datatype type, MPI_Op op,         \
                MPI_Comm comm),                                                                    \
               from, to, count, type, op, comm)

COLLECTIVE(Bcast, (void *data, EVEN(data), int root, MPI_Comm comm), PASS_EVEN(data), root, comm)
COLLECTIVE(Reduce, (const void *from, void *to, EVEN(to), MPI_Op op, int root, MPI_Comm comm), from,
           PASS_EVEN(to), op, root, comm)
COLLECTIVE(Alltoallw,
           (const void *from, const int from_counts[], const int from_starts[],
            const MPI_Datatype from_type[], void *to, const int to_counts[], const int to_starts[],
            const MPI_Datatype to_type[], MPI_Comm comm),
           PASS_UNEVEN(from), PASS_UNEVEN(to), comm)
ROOTED(Gather, EVEN, EVEN)
ROOTED(Gatherv, EVEN, UNEVEN)
ROOTED(Scatter, EVEN, EVEN)
ROOTED(Scatterv, UNEVEN, EVEN)
ROOTLESS(Allgather, EVEN, EVEN)
ROOTLESS(Allgatherv, EVEN, UNEVEN)
ROOTLESS(Alltoall, EVEN, EVEN)
ROOTLESS(Alltoallv, UNEVEN, UNEVEN)
REDUCTION(Allreduce, int count)
REDUCTION(Scan, int count)
REDUCTION(Exscan, int count)
REDUCTION(Reduce_scatter, const int count[])
REDUCTION(Reduce_scatter_block, int count)

WRAP(Probe, await_message(source, tag, comm),
     (int source, int tag, MPI_Comm comm, MPI_Status *status), source, tag, comm, status)
WRAP(Mprobe, await_message(source, tag, comm),
     (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status), source, tag,
     comm, message, status)

static MPI_Request nth_request(const void *array, int index)
{
    return ((const MPI_Request *)array)[index];
}

WRAP(Wait, request != NULL && await_request(*request), (MPI_Request * request, MPI_Status *status),
     request, status)
WRAP(Waitall, await_all((struct requests){count, requests, nth_request}),
     (int count, MPI_Request requests[], MPI_Status statuses[]), count, requests, statuses)

/* Asking for the status of each request would drive MPI once for each. So these two wait by
 * repeating the matching test, which has the same result once it succeeds. */
struct choice {
    int count;
    MPI_Request *requests;
    int *done, *indices;
    MPI_Status *statuses;
    int result;
};

static bool test_any(void *arg)
{
    struct choice *it = arg;
    int done = 0;
    it->result = PMPI_Testany(it->count, it->requests, it->indices, &done, it->statuses);
    return it->result != MPI_SUCCESS || done;
}

static bool test_some(void *arg)
{
    struct choice *it = arg;
    it->result = PMPI_Testsome(it->count, it->requests, it->done, it->indices, it->statuses);
    return it->result != MPI_SUCCESS || *it->done != 0;
}

static int choose(bool (*test)(void *arg), struct choice choice)
{
    take_back_if(await(test, &choice));
    return choice.result;
}

EXPORTED int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    return claim_can_lend()
               ? choose(test_any, (struct choice){count, requests, NULL, index, status, 0})
               : PMPI_Waitany(count, requests, index, status);
}

EXPORTED int MPI_Waitsome(int count, MPI_Request requests[], int *done, int indices[],
                          MPI_Status statuses[])
{
    return claim_can_lend()
               ? choose(test_some, (struct choice){count, requests, done, indices, statuses, 0})
               : PMPI_Waitsome(count, requests, done, indices, statuses);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know the PMPI calls

EXPORTED int MPI_Barrier(MPI_Comm comm)
{
    MPI_Request barrier;
    const int result = PMPI_Ibarrier(comm, &barrier);
    return result != MPI_SUCCESS ? result : MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

/* Nothing tells whether a send would block, so it is started and then waited for. */
#define SEND(name, starter)                                                                        \
    EXPORTED int MPI_##name(const void *from, EVEN(from), int target, int tag, MPI_Comm comm)      \
    {                                                                                              \
        if (!claim_can_lend())                                                                     \
            return PMPI_##name(PASS_EVEN(from), target, tag, comm);                                \
        MPI_Request send;                                                                          \
        const int result = PMPI_##starter(PASS_EVEN(from), target, tag, comm, &send);              \
        return result != MPI_SUCCESS ? result : MPI_Wait(&send, MPI_STATUS_IGNORE);                \
    }

SEND(Send, Isend)
SEND(Ssend, Issend)

/* A message that finds its receive posted is not queued and copied first. */
EXPORTED int MPI_Recv(void *to, EVEN(to), int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    if (!claim_can_lend())
        return PMPI_Recv(PASS_EVEN(to), source, tag, comm, status);
    MPI_Request receive;
    const int result = PMPI_Irecv(PASS_EVEN(to), source, tag, comm, &receive);
    return result != MPI_SUCCESS ? result : MPI_Wait(&receive, status);
}

EXPORTED int MPI_Sendrecv(const void *from, EVEN(from), int target, int from_tag, void *to,
                          EVEN(to), int source, int to_tag, MPI_Comm comm, MPI_Status *status)
{
    if (!claim_can_lend())
        return PMPI_Sendrecv(PASS_EVEN(from), target, from_tag, PASS_EVEN(to), source, to_tag, comm,
                             status);
    MPI_Request send;
    const int started = PMPI_Isend(PASS_EVEN(from), target, from_tag, comm, &send);
    if (started != MPI_SUCCESS)
        return started;
    const int received = MPI_Recv(PASS_EVEN(to), source, to_tag, comm, status);
    const int sent = MPI_Wait(&send, MPI_STATUS_IGNORE);
    return received != MPI_SUCCESS ? received : sent;
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
