/* Two ranks on two simulated cores. Rank 1 waits in each kind of call, and rank 0 joins it only
 * once its OpenMP team has had both cores. */
#include "require.h"

#include <claims/omp.h>
#include <mpi.h>

#define WORLD MPI_COMM_WORLD

static int rank;

static void await_loan(void)
{
    for (int size = 1; rank == 0 && size < 2;) {
#pragma omp parallel
#pragma omp master
        size = omp_get_num_threads();
    }
}

/* A call that Claims does not see, so rank 0 has to give the core back unasked. */
static void require_own_core(void)
{
    PMPI_Barrier(WORLD);
    REQUIRE(claim_cores(claim_current()) == 1);
    PMPI_Barrier(WORLD);
}

#define LENDS(call, outcome)                                                                       \
    do {                                                                                           \
        got[0] = got[1] = -1;                                                                      \
        await_loan();                                                                              \
        REQUIRE((call) == MPI_SUCCESS);                                                            \
        REQUIRE(outcome);                                                                          \
        await_return();                                                                            \
    } while (0)

static void await_return(void)
{
    MPI_Request barrier;
    PMPI_Ibarrier(WORLD, &barrier);
    for (int done = 0; !done; PMPI_Test(&barrier, &done, MPI_STATUS_IGNORE))
        claim_yield();
    require_own_core();
}

static void collectives(void)
{
    const int own[] = {10 * rank + 1, 10 * rank + 2}, ones[] = {1, 1}, backwards[] = {1, 0};
    int got[2];
    LENDS(MPI_Barrier(WORLD), true);
    LENDS((got[0] = rank, MPI_Bcast(got, 1, MPI_INT, 0, WORLD)), got[0] == 0);
    LENDS(MPI_Allreduce(own, got, 2, MPI_INT, MPI_SUM, WORLD), got[0] == 12 && got[1] == 14);
    LENDS(MPI_Reduce(own, got, 1, MPI_INT, MPI_SUM, 1, WORLD), got[0] == (rank ? 12 : -1));
    LENDS(MPI_Scatterv(own, ones, backwards, MPI_INT, got, 1, MPI_INT, 0, WORLD),
          got[0] == 2 - rank);
    LENDS(MPI_Allgather(own, 1, MPI_INT, got, 1, MPI_INT, WORLD), got[0] == 1 && got[1] == 11);
}

enum receipt { BY_RECV, BY_PROBE, BY_WAIT, BY_WAITALL, BY_WAITANY, BY_WAITSOME, RECEIPT_COUNT };

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only some of the waits
static int pass_message(enum receipt receipt, int *got, MPI_Status *status)
{
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int count, indices[2];
    if (rank == 0)
        return MPI_Send(&(int){42}, 1, MPI_INT, 1, (int)receipt, WORLD);
    if (receipt == BY_PROBE)
        MPI_Probe(0, MPI_ANY_TAG, WORLD, status);
    if (receipt <= BY_PROBE)
        return MPI_Recv(got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, status);
    MPI_Irecv(got, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, &requests[0]);
    return receipt == BY_WAIT      ? MPI_Wait(requests, status)
           : receipt == BY_WAITALL ? MPI_Waitall(2, requests, status)
           : receipt == BY_WAITANY ? MPI_Waitany(2, requests, indices, status)
                                   : MPI_Waitsome(2, requests, &count, indices, status);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static void messages(void)
{
    int got[2];
    MPI_Status status[2];
    for (int receipt = 0; receipt < RECEIPT_COUNT; receipt++)
        LENDS(pass_message(receipt, got, status),
              rank == 0 || (got[0] == 42 && status->MPI_TAG == receipt));
    LENDS(rank == 1 ? MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD)
                    : MPI_Recv(got, 1, MPI_INT, 1, 0, WORLD, status),
          rank == 1 || got[0] == 1);
    LENDS(MPI_Sendrecv(&rank, 1, MPI_INT, !rank, 0, got, 1, MPI_INT, !rank, 0, WORLD, status),
          got[0] == !rank);
    MPI_Request none = MPI_REQUEST_NULL;
    REQUIRE(MPI_Waitany(1, &none, got, status) == MPI_SUCCESS && got[0] == MPI_UNDEFINED);
    REQUIRE(MPI_Waitsome(1, &none, &got[1], got, status) == MPI_SUCCESS && got[1] == MPI_UNDEFINED);
    REQUIRE(MPI_Recv(got, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, status) == MPI_SUCCESS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int class = MPI_SUCCESS;
    MPI_Error_class(MPI_Recv(got, 1, MPI_INT, 7, 0, WORLD, status), &class);
    REQUIRE(class == MPI_ERR_RANK);
}

static void a_lent_core_stays_booked(void)
{
    await_loan();
    claim_constraint *one = claim_pe_quantity(1, 1);
    claim_t newcomer;
    REQUIRE(rank == 1 || claim_invade(one, &newcomer) == CLAIM_NOT_ENOUGH_RESOURCES);
    claim_constraint_free(one);
    await_loan();
    MPI_Barrier(WORLD);
    require_own_core();
}

static void run(void *arg)
{
    (void)arg;
    await_return();
    collectives();
    messages();
    a_lent_core_stays_booked();
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    claim_constraint *want = claim_constraint_parse("elastic");
    claim_t claim;
    SUCCEEDS(claim_invade(want, &claim));
    SUCCEEDS(claim_infect(claim, run, NULL, 0));
    MPI_Barrier(WORLD);
    SUCCEEDS(claim_retreat(claim));
    claim_constraint_free(want);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
