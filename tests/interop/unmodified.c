/* usage: unmodified SCENARIO. Ranks of MPI and OpenMP that know nothing of Claims. */
#include "require.h"

#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only some of the calls

static int rank, ranks, first_limit;

static int team(void)
{
    int size = 0;
#pragma omp parallel reduction(+ : size)
    size++;
    return size;
}

static void await_team(int size)
{
    for (int now = 0; rank == 0 && now != size;)
        REQUIRE((now = team()) <= first_limit);
}

/* Nobody lends in these barriers, which Claims does not see. */
static void require_own_cores(int count)
{
    PMPI_Barrier(WORLD);
    REQUIRE(team() == count);
    PMPI_Barrier(WORLD);
}

/* On 4 cores. */
static void grows(void)
{
    int sum = 1;
    require_own_cores(4 / ranks);
    for (int call = 0; call < 3; call++) {
        await_team(4);
        if (call == 0)
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        else if (call == 1)
            MPI_Bcast(&sum, 1, MPI_INT, 0, WORLD);
        else if (rank > 0)
            MPI_Recv(&sum, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (int other = 1; call == 2 && rank == 0 && other < ranks; other++)
            MPI_Send(&sum, 1, MPI_INT, other, 0, WORLD);
        require_own_cores(4 / ranks);
    }
    REQUIRE(sum == ranks);
    await_team(4); /* the others are in MPI_Finalize() */
}

static void keeps_chosen_sizes(void)
{
    await_team(4);
    for (int chosen = 1; rank == 0 && chosen <= 5; chosen++) {
        int size = 0;
#pragma omp parallel num_threads(chosen) reduction(+ : size)
        size++;
        REQUIRE(size == chosen);
        await_team(4);
    }
    MPI_Barrier(WORLD);
    const int saved = omp_get_max_threads();
    omp_set_num_threads(1);
    REQUIRE(team() == 1);
    omp_set_num_threads(saved);
    require_own_cores(2);
    omp_set_dynamic(0);
    REQUIRE(team() == first_limit);
    omp_set_num_threads(3);
    REQUIRE(team() == 3 && omp_get_max_threads() == 3);
}

static cpu_set_t mask_of(pid_t thread)
{
    cpu_set_t mask;
    REQUIRE(sched_getaffinity(thread, sizeof mask, &mask) == 0);
    return mask;
}

/* On 2 real cores. The region outlasts the lender's wait, and needs the lender to go on. */
static void recalls_inside_a_region(void)
{
    cpu_set_t own = mask_of(0), other, seen;
    PMPI_Sendrecv(&own, sizeof own, MPI_BYTE, !rank, 0, &other, sizeof other, MPI_BYTE, !rank, 0,
                  WORLD, MPI_STATUS_IGNORE);
    CPU_AND(&seen, &own, &other);
    REQUIRE(CPU_COUNT(&seen) == 0);
    if (rank == 1) {
        MPI_Barrier(WORLD);
        PMPI_Barrier(WORLD);
    }
    for (pid_t guest = 0; rank == 0 && guest == 0;) {
#pragma omp parallel
        {
            if (omp_get_thread_num() == 1)
                guest = gettid();
#pragma omp barrier
#pragma omp master
            if (guest != 0) {
                seen = mask_of(guest);
                REQUIRE(CPU_EQUAL(&seen, &other));
                MPI_Barrier(WORLD);
                PMPI_Barrier(WORLD);
                seen = mask_of(guest);
                REQUIRE(CPU_EQUAL(&seen, &own));
            }
        }
    }
}

/* Hangs if a collective has gained a barrier, or has become one that other ranks do not match. */
static void adds_no_barrier(void)
{
    int value = rank == 0 ? 7 : 0;
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Barrier(WORLD);
    REQUIRE(value == 14);
}

static int class_of(int error)
{
    MPI_Error_class(error, &error);
    return error;
}

static int handled;

static void count_error(MPI_Comm *comm, int *error, ...) // NOLINT(readability-non-const-parameter)
{
    (void)comm;
    handled += class_of(*error) == MPI_ERR_TRUNCATE;
}

/* Each error comes while the receiver has lent its cores. */
static void keeps_errors(void)
{
    int numbers[4] = {0};
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Status status;
    MPI_Request request;
    await_team(4);
    if (rank == 0)
        MPI_Send(numbers, 4, MPI_INT, 1, 0, comm);
    else
        MPI_Recv(numbers, 1, MPI_INT, 0, 0, comm, &status);
    REQUIRE(handled == rank);
    require_own_cores(2);
    await_team(4);
    if (rank == 0) {
        MPI_Send(numbers, 4, MPI_INT, 1, 0, WORLD);
        return;
    }
    MPI_Irecv(numbers, 1, MPI_INT, 0, 0, WORLD, &request);
    REQUIRE(class_of(MPI_Waitall(1, &request, &status)) == MPI_ERR_IN_STATUS);
    REQUIRE(class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"grows", grows},
        {"keeps_chosen_sizes", keeps_chosen_sizes},
        {"recalls_inside_a_region", recalls_inside_a_region},
        {"adds_no_barrier", adds_no_barrier},
        {"keeps_errors", keeps_errors},
        {0},
    };
    int provided;
    first_limit = omp_get_max_threads();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    run_scenario(scenarios, argc > 1 ? argv[1] : NULL);
    return MPI_Finalize();
}
