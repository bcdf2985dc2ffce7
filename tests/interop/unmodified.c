/* usage: unmodified SCENARIO. Ranks of MPI and OpenMP that know nothing of Claims. */
#include "require.h"

#include <dlfcn.h>
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only some of the calls

static int rank, ranks, first_limit;

__attribute__((noinline)) static int team(void)
{
    int size = 0;
#pragma omp parallel reduction(+ : size)
    {
        nap(10); /* a shorter region would not borrow */
        size++;
    }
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
    REQUIRE(team() == saved); /* it follows the question */
    require_own_cores(2);
    omp_set_dynamic(0);
    REQUIRE(team() == first_limit);
    omp_set_num_threads(3);
    REQUIRE(team() == 3 && omp_get_max_threads() == 3);
}

enum { ITEMS = 120, MOST_THREADS = 8 };

/* Each thread takes its part by a size from earlier, and not by its team's. */
__attribute__((noinline)) static void divide_by(int threads)
{
    int parts[MOST_THREADS] = {0}, sum = 0;
#pragma omp parallel
    parts[omp_get_thread_num()] = ITEMS / threads;
    for (int i = 0; i < MOST_THREADS; i++)
        sum += parts[i];
    REQUIRE(sum == ITEMS);
}

static void *divide_by_limit(void *arg)
{
    for (int i = 0; i < 3; i++) {
        divide_by(omp_get_max_threads());
        REQUIRE(team() <= first_limit);
    }
    return arg;
}

static void keeps_told_sizes(void)
{
    int counted = 0;
#pragma omp parallel
#pragma omp single
    counted = omp_get_num_threads();
    for (int round = 0; round < 3; round++) {
        require_own_cores(2);
        divide_by(counted);
        const int told = omp_get_max_threads();
        REQUIRE(team() == told);
#pragma omp parallel
        REQUIRE(omp_get_max_threads() == first_limit && omp_get_num_threads() <= counted);
        pthread_t other;
        REQUIRE(pthread_create(&other, NULL, divide_by_limit, NULL) == 0);
        PMPI_Barrier(WORLD);
        await_team(4);
        divide_by(first_limit);
        MPI_Barrier(WORLD);
        pthread_join(other, NULL);
    }
}

static void keeps_openblas_plans(void)
{
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
    REQUIRE(library != NULL);
    int (*plan)(void), (*run)(void);
    *(void **)&plan = dlsym(library, "plan");
    *(void **)&run = dlsym(library, "run");
    for (int round = 0; round < 2; round++) {
        while (rank == 0 && plan() != 4)
            continue;
        MPI_Barrier(WORLD);
        require_own_cores(2);
        REQUIRE(rank != 0 || run() == 4);
    }
    require_own_cores(2);
    REQUIRE(omp_get_max_threads() == 4 && run() == 4); /* another library may ask for it */
}

static void keeps_thread_data(void)
{
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
    REQUIRE(library != NULL);
    int (*count_call)(void);
    *(void **)&count_call = dlsym(library, "count_call");
    for (int round = 1; round <= 3; round++) {
        int calls = 0;
#pragma omp parallel reduction(+ : calls)
        calls += count_call();
        REQUIRE(calls == round * first_limit);
    }
}

static void nests(void)
{
    omp_set_max_active_levels(2);
    for (int round = 0; round < 3; round++) {
        await_team(4);
#pragma omp parallel if (round != 1)
        REQUIRE(omp_get_max_threads() <= first_limit && team() <= first_limit);
        MPI_Barrier(WORLD);
        require_own_cores(2);
    }
}

static void lends_to_the_end(void)
{
    for (int round = 0; rank == 0 && round < 3; round++) {
        await_team(4);
        MPI_Barrier(MPI_COMM_SELF);
    }
}

static void dies_with_a_loan(void)
{
    for (int round = 0; rank == 0; round++) {
#pragma omp parallel
        if (omp_get_num_threads() == 4 && round > 0)
            (void)raise(SIGKILL);
        await_team(4);
    }
    MPI_Barrier(WORLD);
}

/* Makes the file $READY, and runs until that is removed. */
static void lingers(void)
{
    const char *path = getenv("READY");
    REQUIRE(path != NULL);
    if (rank == 0) {
        FILE *ready = fopen(path, "w");
        REQUIRE(ready != NULL && fclose(ready) == 0);
        while (access(path, F_OK) == 0)
            nap(1000);
    }
    MPI_Barrier(WORLD);
}

static void keeps_the_limit(void)
{
    REQUIRE(team() <= first_limit);
    (void)divide_by_limit(NULL);
}

static cpu_set_t mask_of(pid_t thread)
{
    cpu_set_t mask;
    REQUIRE(sched_getaffinity(thread, sizeof mask, &mask) == 0);
    return mask;
}

static void await_mask(pid_t thread, const cpu_set_t *wanted)
{
    for (cpu_set_t seen = mask_of(thread); !CPU_EQUAL(&seen, wanted); seen = mask_of(thread))
        nap(100);
}

/* Rank 1 waits twice, and the guest follows each time. */
static void lend_twice(pid_t guest, const cpu_set_t *own, const cpu_set_t *other)
{
    for (int wait = 0; wait < 2; wait++) {
        if (rank == 0)
            await_mask(guest, other);
        MPI_Barrier(WORLD);
        PMPI_Barrier(WORLD);
        const cpu_set_t seen = mask_of(guest);
        REQUIRE(CPU_EQUAL(&seen, own));
        PMPI_Barrier(WORLD);
    }
}

/* On 2 real cores. The first region starts without a loan, and the second with one. Each outlasts
 * the lender's waits, and needs the lender to go on. */
static void lends_inside_a_region(void)
{
    cpu_set_t own = mask_of(0), other, seen;
    PMPI_Sendrecv(&own, sizeof own, MPI_BYTE, !rank, 0, &other, sizeof other, MPI_BYTE, !rank, 0,
                  WORLD, MPI_STATUS_IGNORE);
    CPU_AND(&seen, &own, &other);
    REQUIRE(CPU_COUNT(&seen) == 0);
    for (int region = 0; region < 2; region++) {
        pid_t guest = 0;
        if (rank == 1) {
            if (region == 0)
                PMPI_Barrier(WORLD);
            lend_twice(0, &own, &other);
            continue;
        }
        if (region == 1)
            await_team(2);
#pragma omp parallel num_threads(2)
        {
            if (omp_get_thread_num() == 1)
                guest = (pid_t)syscall(SYS_gettid);
#pragma omp barrier
#pragma omp master
            {
                if (region == 0)
                    PMPI_Barrier(WORLD);
                lend_twice(guest, &own, &other);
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
        {"keeps_told_sizes", keeps_told_sizes},
        {"keeps_the_limit", keeps_the_limit},
        {"keeps_openblas_plans", keeps_openblas_plans},
        {"keeps_thread_data", keeps_thread_data},
        {"nests", nests},
        {"lends_to_the_end", lends_to_the_end},
        {"dies_with_a_loan", dies_with_a_loan},
        {"lingers", lingers},
        {"lends_inside_a_region", lends_inside_a_region},
        {"adds_no_barrier", adds_no_barrier},
        {"keeps_errors", keeps_errors},
        {0},
    };
    int provided;
    first_limit = omp_get_max_threads();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    REQUIRE(team() <= first_limit); /* the first run of a region has the largest team */
    run_scenario(scenarios, argc > 1 ? argv[1] : NULL);
    return MPI_Finalize();
}
