/* usage: follow SCENARIO, on two simulated tiles of four cores. Built by GCC and by Clang. */
#include "require.h"

#include <claims/omp.h>
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MOST_THREADS = 16 };

static cpu_set_t job;

static claim_t invade(const char *text)
{
    claim_t claim;
    claim_constraint *want = claim_constraint_parse(text);
    SUCCEEDS(claim_invade(want, &claim));
    claim_constraint_free(want);
    return claim;
}

static void reinvade(claim_t claim, const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    SUCCEEDS(claim_reinvade(claim, want));
    claim_constraint_free(want);
}

static void run_in(const char *text, claim_fn *fn)
{
    const claim_t claim = invade(text);
    SUCCEEDS(claim_infect(claim, fn, NULL, 0));
    SUCCEEDS(claim_retreat(claim));
}

/* The real CPU that a simulated core is folded onto. */
static size_t folded(unsigned core)
{
    size_t cpu = 0;
    for (unsigned skipped = core % (unsigned)CPU_COUNT(&job);; cpu++)
        if (CPU_ISSET(cpu, &job) && skipped-- == 0)
            return cpu;
}

struct team {
    int size;
    pid_t threads[MOST_THREADS];
    cpu_set_t masks[MOST_THREADS];
};

static void sign_in(struct team *team)
{
    const int index = omp_get_thread_num();
    team->threads[index] = gettid();
    sched_getaffinity(0, sizeof *team->masks, &team->masks[index]);
    if (index == 0)
        team->size = omp_get_num_threads();
}

static struct team muster(void)
{
    struct team team;
#pragma omp parallel
    sign_in(&team);
    return team;
}

static void require_one_thread_a_core(struct team team)
{
    unsigned cores[MOST_THREADS];
    const size_t count = claim_place_cpus(claim_here(), cores, MOST_THREADS);
    REQUIRE(team.size == (int)count);
    for (size_t i = 0; i < count; i++) {
        size_t k = 0;
        while (k < count && !CPU_ISSET(folded(cores[i]), &team.masks[k]))
            k++;
        REQUIRE(k < count && CPU_COUNT(&team.masks[k]) == 1);
        CPU_ZERO(&team.masks[k]);
    }
}

/* One that has ended cannot be asked. */
static bool is_on_our_cores(pid_t thread)
{
    unsigned cores[MOST_THREADS];
    const size_t count = claim_place_cpus(claim_here(), cores, MOST_THREADS);
    cpu_set_t mask;
    if (sched_getaffinity(thread, sizeof mask, &mask) != 0)
        return true;
    for (size_t k = 0; k < count; k++)
        CPU_CLR(folded(cores[k]), &mask);
    return CPU_COUNT(&mask) == 0;
}

/* The kernel lists a dismissed thread for a moment after it has been joined. */
static void require_on_our_cores(const struct team *team)
{
    for (int i = 0; i < team->size; i++) {
        for (int tries = 0; tries < 2000 && !is_on_our_cores(team->threads[i]); tries++)
            usleep(1000);
        REQUIRE(is_on_our_cores(team->threads[i]));
    }
}

static void resize(void *arg)
{
    (void)arg;
    static const char *const wants[] = {"cores(3) && places(1)", "cores(1)",
                                        "cores(4) && places(1)", "cores(2)", "cores(1)"};
    struct team last = {0};
    for (size_t i = 0; i < sizeof wants / sizeof *wants; i++) {
        reinvade(claim_current(), wants[i]);
        require_on_our_cores(&last);
        REQUIRE(omp_get_max_threads() == (int)claim_cores(claim_current()));
        require_one_thread_a_core(last = muster());
    }
}

static void follows_reinvades(void)
{
    REQUIRE(claim_omp_is_active());
    run_in("cores(1)", resize);
}

static void vary_sizes(void *arg)
{
    (void)arg;
    require_one_thread_a_core(muster());
    struct team team;
#pragma omp parallel num_threads(2)
    sign_in(&team);
    REQUIRE(team.size == 2);
    require_one_thread_a_core(muster());
    omp_set_num_threads(6);
    REQUIRE(omp_get_max_threads() == 6);
    team = muster();
    REQUIRE(team.size == 6);
}

static void keeps_chosen_sizes(void)
{
    run_in("cores(4) && places(1)", vary_sizes);
}

static void choose_in_other_tasks(void *arg)
{
    (void)arg;
#pragma omp parallel
    omp_set_num_threads(1);
    require_one_thread_a_core(muster());
#pragma omp task if (0)
    {
        omp_set_num_threads(2);
        REQUIRE(omp_get_max_threads() == 2);
    }
    REQUIRE(omp_get_max_threads() == 3);
    omp_set_num_threads(5); /* as OMP_NUM_THREADS has it */
    REQUIRE(muster().size == 5);
}

static void sizes_belong_to_tasks(void)
{
    run_in("cores(3) && places(1)", choose_in_other_tasks);
}

static void use_each_construct(void *arg)
{
    (void)arg;
    long a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0, i = 0, j = 0, k = 0, l = 0, m = 0,
         n = 0, o = 0, p = 0, q = 0, r = 0;
#pragma omp parallel for schedule(dynamic, 3)
    for (int step = 0; step < 100; step++)
#pragma omp atomic
        a += omp_get_num_threads();
#pragma omp parallel for schedule(runtime)
    for (int step = 0; step < 100; step++)
#pragma omp atomic
        b += omp_get_num_threads();
#pragma omp parallel sections
    {
#pragma omp section
        c = omp_get_num_threads();
#pragma omp section
        d = omp_get_num_threads();
    }
#pragma omp parallel reduction(task, + : e)
    e++;
#pragma omp parallel
#pragma omp single
    f = g = h = i = j = k = l = m = n = o = p = q = r = a + b + c + d + e;
    REQUIRE(f + g + h + i + j + k + l + m + n + o + p + q + r == 13L * (300 + 300 + 3 + 3 + 3));
}

static void passes_on_each_construct(void)
{
    run_in("cores(3) && places(1)", use_each_construct);
}

static atomic_int regions_at_tile[2];

static void lead_regions(void *arg)
{
    (void)arg;
    claim_place_info here;
    SUCCEEDS(claim_place_inspect(claim_here(), &here));
    for (int i = 0; i < 5; i++) {
        struct team team;
#pragma omp parallel
        {
            sign_in(&team);
#pragma omp master
            {
                REQUIRE(regions_at_tile[here.tile]++ == 0);
                nap(100);
                regions_at_tile[here.tile]--;
            }
        }
        require_one_thread_a_core(team);
    }
}

static void lead_everywhere(void *arg)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    for (unsigned i = 0; i < 6; i++)
        claim_at_async(claim_nth_place(claim_current(), i % 2), lead_regions, arg, 0);
    SUCCEEDS(claim_finish_end(&scope));
    SUCCEEDS(claim_team(lead_regions, arg, 0));
}

static void takes_turns_at_each_place(void)
{
    run_in("cores(6) && places(2)", lead_everywhere);
}

static void count(void *counter)
{
    ++*(atomic_int *)counter;
}

static void spawn_in_regions(void *arg)
{
    (void)arg;
    const claim_t claim = claim_current();
    atomic_int ran = 0;
    claim_scope scope;
    claim_finish_begin(&scope);
#pragma omp parallel
#pragma omp master
    {
        claim_async(count, &ran, 0);
        nap(20000);
        REQUIRE(ran == 0);
    }
    while (ran == 0)
        nap(100);
    SUCCEEDS(claim_finish_end(&scope));

    /* Neither of these may wait for the region that it is in. */
#pragma omp parallel
#pragma omp master
    SUCCEEDS(claim_team(count, &ran, 0));
#pragma omp parallel
    if (omp_get_thread_num() == 1)
        SUCCEEDS(claim_infect(claim, count, &ran, 0));
    REQUIRE(ran == 1 + 4 + 1);
}

static void keeps_workers_out(void)
{
    run_in("cores(4) && places(1)", spawn_in_regions);
}

static void muster_once(void *arg)
{
    (void)arg;
    require_one_thread_a_core(muster());
}

static void leaves_no_trace(void)
{
    const int usual = muster().size;
    run_in("cores(3) && places(1)", muster_once);
    const struct team team = muster();
    REQUIRE(team.size == usual && omp_get_max_threads() == usual);
    for (int i = 0; i < team.size; i++)
        REQUIRE(CPU_EQUAL(&team.masks[i], &job));
}

static atomic_int phase;
static void (*compute_until_on)(int cores);

static void compute_on(void *arg)
{
    (void)arg;
    compute_until_on(4);
    phase = 1;
    compute_until_on(1);
    phase = 2;
    compute_until_on(4);
}

/* An elastic claim loses three of its four cores to a newcomer, and gets them back. */
static void shrink_and_grow(void (*compute)(int cores))
{
    compute_until_on = compute;
    const claim_t other_tile = invade("cores(4) && places(1)");
    const claim_t claim = invade("cores(1,4) && elastic");
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(claim, compute_on, NULL, 0);
    while (phase < 1)
        nap(100);
    const claim_t newcomer = invade("cores(3) && wait(10s)");
    while (phase < 2)
        nap(100);
    SUCCEEDS(claim_retreat(newcomer));
    SUCCEEDS(claim_finish_end(&scope));
    SUCCEEDS(claim_retreat(claim));
    SUCCEEDS(claim_retreat(other_tile));
}

static void await_team_of(int size)
{
    while (muster().size != size)
        continue;
}

static void gives_and_takes_elastic_cores(void)
{
    shrink_and_grow(await_team_of);
}

static void spawn_and_await_team_of(int size)
{
    /* As claim_spawn() and <claims.hpp> do. */
    REQUIRE(claim_private_self != NULL && claim_private_exceptions == NULL);
    await_team_of(size);
}

static void ignores_thread_data_of_claims(void)
{
    shrink_and_grow(spawn_and_await_team_of);
}

static void ask_and_await_team_of(int size)
{
    omp_set_dynamic(1);
    REQUIRE(omp_get_max_threads() == 4);
    await_team_of(size);
    REQUIRE(omp_get_dynamic());
}

static void follows_if_dynamic(void)
{
    shrink_and_grow(ask_and_await_team_of);
}

/* The last region starts on that many cores. */
static void repeat_until_on(int cores, void (*region)(void))
{
    for (bool is_last = false; !is_last;) {
        is_last = (int)claim_cores(claim_current()) == cores;
        region();
    }
}

static void require_told_size(void)
{
    static int told;
    if (told == 0)
        told = omp_get_max_threads();
    REQUIRE(muster().size == told);
}

static void keep_told_size(int cores)
{
    repeat_until_on(cores, require_told_size);
}

static void gets_the_size_it_was_told(void)
{
    shrink_and_grow(keep_told_size);
}

static void require_two(void *arg)
{
    (void)arg;
    REQUIRE(omp_get_max_threads() == 2 && muster().size == 2);
}

static void is_told_no_more_than_its_maximum(void)
{
    run_in("cores(1,2) && places(1) && elastic", require_two);
}

static void require_first_threads(struct team team)
{
    static struct team first;
    if (first.size == 0)
        first = team;
    REQUIRE(team.size == 4 && memcmp(team.threads, first.threads, 4 * sizeof *team.threads) == 0);
}

static void require_same_team(void)
{
    require_first_threads(muster());
}

static void keep_team(int cores)
{
    repeat_until_on(cores, require_same_team);
}

/* This and the next need a reason from outside: thread data, or OMP_DYNAMIC=false. */
static void keeps_elastic_team(void)
{
    shrink_and_grow(keep_team);
}

static void require_same_four(void)
{
    struct team team;
#pragma omp parallel num_threads(4)
    sign_in(&team);
    require_first_threads(team);
}

static void shrink_and_lend(void *arg)
{
    (void)arg;
    require_same_four();
    reinvade(claim_current(), "cores(1)");
    require_same_four();
    reinvade(claim_current(), "cores(2,4) && places(1) && elastic");
    require_same_four();
    REQUIRE(claim_lend());
    claim_take_back();
    require_same_four();
}

static void keeps_chosen_team(void)
{
    run_in("cores(4) && places(1)", shrink_and_lend);
}

static void keeps_team_if_not_dynamic(void)
{
    omp_set_dynamic(0);
    keeps_elastic_team();
}

/* What gfortran calls under -fdefault-integer-8. */
void omp_set_dynamic_8_(const int64_t *allowed);

static void hears_fortran_with_long_integers(void)
{
    omp_set_dynamic_8_(&(int64_t){0});
    keeps_elastic_team();
}

static void (*daxpy)(int count, double a, const double *x, int x_step, double *y, int y_step);

static void add_vectors_and_resize(void *arg)
{
    (void)arg;
    enum { COUNT = 20000 }; /* enough for it to use threads */
    static const char *const sizes[] = {"cores(2) && places(1)", "cores(4) && places(1)"};
    static double x[COUNT] = {[COUNT - 1] = 1}, y[COUNT];
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        daxpy(COUNT, 1, x, 1, y, 1);
        REQUIRE(y[COUNT - 1] == (double)(i + 1));
        reinvade(claim_current(), sizes[i]);
        require_one_thread_a_core(muster());
    }
}

static void follows_after_blas_calls(void)
{
    void *library = dlopen(getenv("OPENBLAS_LIBRARY"), RTLD_NOW);
    REQUIRE(library != NULL);
    *(void **)&daxpy = dlsym(library, "cblas_daxpy");
    run_in("cores(3) && places(1)", add_vectors_and_resize);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"follows_reinvades", follows_reinvades},
        {"keeps_chosen_sizes", keeps_chosen_sizes},
        {"sizes_belong_to_tasks", sizes_belong_to_tasks},
        {"passes_on_each_construct", passes_on_each_construct},
        {"takes_turns_at_each_place", takes_turns_at_each_place},
        {"keeps_workers_out", keeps_workers_out},
        {"leaves_no_trace", leaves_no_trace},
        {"gives_and_takes_elastic_cores", gives_and_takes_elastic_cores},
        {"ignores_thread_data_of_claims", ignores_thread_data_of_claims},
        {"follows_if_dynamic", follows_if_dynamic},
        {"gets_the_size_it_was_told", gets_the_size_it_was_told},
        {"keeps_team_if_not_dynamic", keeps_team_if_not_dynamic},
        {"hears_fortran_with_long_integers", hears_fortran_with_long_integers},
        {"is_told_no_more_than_its_maximum", is_told_no_more_than_its_maximum},
        {"elastic_team", keeps_elastic_team},
        {"chosen_team", keeps_chosen_team},
        {"openblas", follows_after_blas_calls},
        {0},
    };
    sched_getaffinity(getppid(), sizeof job, &job); /* OpenMP may have narrowed our own */
    return run_scenario(scenarios, argc > 1 ? argv[1] : NULL);
}
