/* The same calls for Fortran, whose bindings do not pass through C's. Every argument is a pointer,
 * and a handle points to one integer, both in mpif.h or `use mpi` (mpi_NAME_) and in `use mpi_f08`
 * (mpi_NAME_f08_). The real calls are weak, so that C programs need no Fortran library. */
#include "interop/mpi/await.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define LIST_2(X) X(1), X(2)
#define LIST_3(X) LIST_2(X), X(3)
#define LIST_4(X) LIST_3(X), X(4)
#define LIST_5(X) LIST_4(X), X(5)
#define LIST_6(X) LIST_5(X), X(6)
#define LIST_7(X) LIST_6(X), X(7)
#define LIST_8(X) LIST_7(X), X(8)
#define LIST_9(X) LIST_8(X), X(9)
#define LIST_10(X) LIST_9(X), X(10)
#define LIST_13(X) LIST_10(X), X(11), X(12), X(13)
#define PARAMETER(n) MPI_Fint *a##n // NOLINT(bugprone-macro-parentheses)
#define ARGUMENT(n) a##n

#define DECLARE(name, count) __attribute__((weak)) void p##name(LIST_##count(PARAMETER));

#define WRAP_ONE(name, count, wait)                                                                \
    DECLARE(name, count)                                                                           \
    EXPORTED void name(LIST_##count(PARAMETER))                                                    \
    {                                                                                              \
        const bool lent = (wait);                                                                  \
        p##name(LIST_##count(ARGUMENT));                                                           \
        take_back_if(lent);                                                                        \
    }

/* `count` includes the error argument. */
#define WRAP(name, count, wait)                                                                    \
    WRAP_ONE(mpi_##name##_, count, wait) WRAP_ONE(mpi_##name##_f08_, count, wait)

#define COLLECTIVE(name, count, comm) WRAP(name, count, await_ranks(PMPI_Comm_f2c(*(comm))))
#define MESSAGE(source, tag, comm) await_message(*(source), *(tag), PMPI_Comm_f2c(*(comm)))

static MPI_Request nth_request(const void *array, int index)
{
    return PMPI_Request_f2c(((const MPI_Fint *)array)[index]);
}

COLLECTIVE(bcast, 6, a5)
COLLECTIVE(reduce, 8, a7)
COLLECTIVE(alltoallw, 10, a9)
COLLECTIVE(gather, 9, a8)
COLLECTIVE(gatherv, 10, a9)
COLLECTIVE(scatter, 9, a8)
COLLECTIVE(scatterv, 10, a9)
COLLECTIVE(allgather, 8, a7)
COLLECTIVE(allgatherv, 9, a8)
COLLECTIVE(alltoall, 8, a7)
COLLECTIVE(alltoallv, 10, a9)
COLLECTIVE(allreduce, 7, a6)
COLLECTIVE(scan, 7, a6)
COLLECTIVE(exscan, 7, a6)
COLLECTIVE(reduce_scatter, 7, a6)
COLLECTIVE(reduce_scatter_block, 7, a6)

WRAP(probe, 5, MESSAGE(a1, a2, a3))
WRAP(mprobe, 6, MESSAGE(a1, a2, a3))
WRAP(wait, 3, await_request(nth_request(a1, 0)))
WRAP(waitall, 4, await_all((struct requests){*a1, a2, nth_request}))

/* In mpi_f08 the error argument is optional. */
static void report(MPI_Fint *error, int result)
{
    if (error != NULL)
        *error = result;
}

EXPORTED void mpi_barrier_(const MPI_Fint *comm, MPI_Fint *error)
{
    report(error, MPI_Barrier(PMPI_Comm_f2c(*comm)));
}

EXPORTED void mpi_barrier_f08_(const MPI_Fint *comm, MPI_Fint *error)
    __attribute__((alias("mpi_barrier_")));

/* As in C, these wait by repeating the matching test. */
struct choice {
    void (*test)(LIST_6(PARAMETER));
    MPI_Fint *arguments[5];
    const MPI_Fint *done; /* one of them */
    MPI_Fint result;
};

static bool has_chosen(void *arg)
{
    struct choice *choice = arg;
    MPI_Fint *const *with = choice->arguments;
    choice->test(with[0], with[1], with[2], with[3], with[4], &choice->result);
    return choice->result != MPI_SUCCESS || *choice->done != 0;
}

static int choose(struct choice choice)
{
    take_back_if(await(has_chosen, &choice));
    return choice.result;
}

#define WAIT_ANY(name, tester)                                                                     \
    DECLARE(name, 5)                                                                               \
    DECLARE(tester, 6)                                                                             \
    EXPORTED void name(LIST_5(PARAMETER))                                                          \
    {                                                                                              \
        MPI_Fint done = 0;                                                                         \
        if (claim_can_lend())                                                                      \
            report(a5, choose((struct choice){p##tester, {a1, a2, a3, &done, a4}, &done, 0}));     \
        else                                                                                       \
            p##name(LIST_5(ARGUMENT));                                                             \
    }

#define WAIT_SOME(name, tester)                                                                    \
    DECLARE(name, 6)                                                                               \
    DECLARE(tester, 6)                                                                             \
    EXPORTED void name(LIST_6(PARAMETER))                                                          \
    {                                                                                              \
        if (claim_can_lend())                                                                      \
            report(a6, choose((struct choice){p##tester, {LIST_5(ARGUMENT)}, a3, 0}));             \
        else                                                                                       \
            p##name(LIST_6(ARGUMENT));                                                             \
    }

WAIT_ANY(mpi_waitany_, mpi_testany_)
WAIT_ANY(mpi_waitany_f08_, mpi_testany_f08_)
WAIT_SOME(mpi_waitsome_, mpi_testsome_)
WAIT_SOME(mpi_waitsome_f08_, mpi_testsome_f08_)

static int finish_send(MPI_Fint handle)
{
    MPI_Request send = PMPI_Request_f2c(handle);
    return MPI_Wait(&send, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
}

#define SEND(name, starter)                                                                        \
    DECLARE(name, 7)                                                                               \
    DECLARE(starter, 8)                                                                            \
    EXPORTED void name(LIST_7(PARAMETER))                                                          \
    {                                                                                              \
        MPI_Fint send, started;                                                                    \
        if (!claim_can_lend()) {                                                                   \
            p##name(LIST_7(ARGUMENT));                                                             \
            return;                                                                                \
        }                                                                                          \
        p##starter(LIST_6(ARGUMENT), &send, &started);                                             \
        report(a7, started != MPI_SUCCESS ? started : finish_send(send));                          \
    }

#define RECEIVE(name, starter, waiter)                                                             \
    DECLARE(name, 8)                                                                               \
    DECLARE(starter, 8)                                                                            \
    EXPORTED void name(LIST_8(PARAMETER))                                                          \
    {                                                                                              \
        MPI_Fint receive, result;                                                                  \
        if (!claim_can_lend()) {                                                                   \
            p##name(LIST_8(ARGUMENT));                                                             \
            return;                                                                                \
        }                                                                                          \
        p##starter(LIST_6(ARGUMENT), &receive, &result);                                           \
        if (result == MPI_SUCCESS)                                                                 \
            waiter(&receive, a7, &result);                                                         \
        report(a8, result);                                                                        \
    }

#define SEND_AND_RECEIVE(name, starter, receiver)                                                  \
    DECLARE(name, 13)                                                                              \
    EXPORTED void name(LIST_13(PARAMETER))                                                         \
    {                                                                                              \
        MPI_Fint send, result;                                                                     \
        if (!claim_can_lend()) {                                                                   \
            p##name(LIST_13(ARGUMENT));                                                            \
            return;                                                                                \
        }                                                                                          \
        p##starter(LIST_5(ARGUMENT), a11, &send, &result);                                         \
        if (result == MPI_SUCCESS) {                                                               \
            receiver(a6, a7, a8, a9, a10, a11, a12, &result);                                      \
            const int sent = finish_send(send);                                                    \
            result = result != MPI_SUCCESS ? result : sent;                                        \
        }                                                                                          \
        report(a13, result);                                                                       \
    }

SEND(mpi_send_, mpi_isend_)
SEND(mpi_send_f08_, mpi_isend_f08_)
SEND(mpi_ssend_, mpi_issend_)
SEND(mpi_ssend_f08_, mpi_issend_f08_)
RECEIVE(mpi_recv_, mpi_irecv_, mpi_wait_)
RECEIVE(mpi_recv_f08_, mpi_irecv_f08_, mpi_wait_f08_)
SEND_AND_RECEIVE(mpi_sendrecv_, mpi_isend_, mpi_recv_)
SEND_AND_RECEIVE(mpi_sendrecv_f08_, mpi_isend_f08_, mpi_recv_f08_)
