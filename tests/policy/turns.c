/* Turns on machines of 128 and 256 logical CPUs, in simulated time. */
#include "manager/policy/turns.h"

#include "manager/policy/core_set.h"
#include "manager/protocol/bounds.h"

#include <criterion/criterion.h>

enum { MOST_CPUS = 256, WORDS = MOST_CPUS / WORD_BITS, MOST_JOBS = 512 };

static const unsigned SIZES[] = {128, 256};
#define ON_EACH_MACHINE                                                                            \
    for (size_t size = 0; size < sizeof SIZES / sizeof *SIZES && boot(SIZES[size]); size++)

static struct job {
    struct turn_team team;
    core_word cpus[WORDS];
    int64_t arrival, work; /* the work is time to run */
    int64_t ran, first_ran, ended, paused_for, longest_pause;
} jobs[MOST_JOBS];

static struct turns *turns;
static unsigned cpu_count, job_count;
static int64_t now, elapsed;
static double idle_time; /* of the machine, where plain Linux would have run a thread */

static void shut_down(void)
{
    turns_free(turns);
    turns = NULL;
}

TestSuite(turns, .fini = shut_down, .timeout = 20);

static bool boot(unsigned cpus)
{
    shut_down();
    turns = turns_create(cpu_count = cpus);
    memset(jobs, 0, sizeof jobs);
    job_count = 0;
    now = 1000 * SECONDS;
    elapsed = 0;
    idle_time = 0;
    return turns != NULL;
}

/* Confined to the cores from `first` up to `end`. Core c has the CPUs c and c + cpu_count / 2. */
static struct job *bound_job(unsigned user, unsigned threads, unsigned first, unsigned end)
{
    cr_assert_lt(job_count, MOST_JOBS);
    struct job *job = &jobs[job_count++];
    *job = (struct job){
        .team = {.account = turns_account(turns, user), .cpus = job->cpus, .threads = threads},
        .arrival = now,
        .work = NEVER};
    for (unsigned core = first; core < end; core++) {
        set_add(job->cpus, core);
        set_add(job->cpus, core + cpu_count / 2);
    }
    return job;
}

static struct job *long_job(unsigned user, unsigned threads)
{
    return bound_job(user, threads, 0, cpu_count / 2);
}

static struct job *short_job(unsigned user, unsigned threads, int64_t delay, int64_t work)
{
    struct job *job = long_job(user, threads);
    job->arrival = now + delay;
    job->work = work;
    return job;
}

static bool is_there(const struct job *job)
{
    return job->arrival <= now && job->ended == 0;
}

/* Returns when the next decision is due. Exact for masks that are the whole machine. */
static int64_t decide(double *idle_share)
{
    struct turn_team *teams[MOST_JOBS];
    unsigned count = 0, wanted = 0, running = 0;
    for (struct job *job = jobs; job < jobs + job_count; job++)
        if (is_there(job))
            teams[count++] = &job->team;
    int64_t next = turns_decide(turns, teams, count, now);
    cr_assert_gt(next, now);
    for (struct job *job = jobs; job < jobs + job_count; job++) {
        if (job->arrival > now && job->arrival < next)
            next = job->arrival;
        wanted += is_there(job) ? job->team.threads : 0;
        if (!is_there(job) || job->team.paused)
            continue;
        running += job->team.threads;
        if (job->work - job->ran < next - now)
            next = now + job->work - job->ran;
    }
    *idle_share = (double)excess(smaller(wanted, cpu_count), running) / cpu_count;
    return next;
}

static void account(struct job *job, int64_t step)
{
    job->paused_for = job->team.paused ? job->paused_for + step : 0;
    if (job->paused_for > job->longest_pause)
        job->longest_pause = job->paused_for;
    if (job->team.paused)
        return;
    job->first_ran = job->ran == 0 ? now : job->first_ran;
    job->ran += step;
    job->ended = job->ran == job->work ? now + step : 0;
}

static void run_for(int64_t duration)
{
    for (const int64_t end = now + duration; now < end;) {
        double idle_share;
        const int64_t next = decide(&idle_share), step = (next < end ? next : end) - now;
        for (struct job *job = jobs; job < jobs + job_count; job++)
            if (is_there(job))
                account(job, step);
        idle_time += idle_share * (double)step;
        now += step;
        elapsed += step;
    }
}

static double share_of(const struct job *job)
{
    return (double)job->ran / (double)elapsed;
}

#define expect_share(job, share) cr_expect_float_eq(share_of(job), share, 0.02, "%f", share_of(job))

Test(turns, teams_that_fit_together_are_never_paused)
{
    ON_EACH_MACHINE
    {
        const struct job *half = long_job(1, cpu_count / 2);
        const struct job *quarter = long_job(2, cpu_count / 4), *last = long_job(1, cpu_count / 4);
        run_for(10 * SECONDS);
        cr_expect_eq(half->longest_pause + quarter->longest_pause + last->longest_pause, 0);
    }
}

Test(turns, a_team_with_more_threads_than_cpus_runs)
{
    ON_EACH_MACHINE
    {
        const struct job *job = bound_job(1, 4 * cpu_count, 0, 8);
        run_for(SECONDS);
        cr_expect_eq(job->longest_pause, 0);
    }
}

Test(turns, two_full_teams_alternate_and_leave_no_cpu_idle)
{
    ON_EACH_MACHINE
    {
        const struct job *first = long_job(1, cpu_count), *second = long_job(1, cpu_count);
        run_for(10 * SECONDS);
        expect_share(first, 0.5);
        cr_expect_eq(first->ran + second->ran, elapsed);
        cr_expect_leq(first->longest_pause, TURN_NS);
        cr_expect_leq(second->longest_pause, TURN_NS);
        cr_expect_eq(idle_time, 0);
    }
}

Test(turns, a_small_team_takes_no_turns_with_a_full_one)
{
    for (unsigned variant = 0; variant < 4; variant++)
        ON_EACH_MACHINE
        {
            const bool full_is_first = variant & 1;
            const struct job *full = short_job(1, cpu_count, full_is_first ? 0 : SECONDS, NEVER);
            const struct job *small = short_job(1 + variant / 2, 4, SECONDS / 2, NEVER);
            run_for(10 * SECONDS);
            cr_expect_eq(full->longest_pause, 0);
            cr_expect_geq(small->ran, elapsed - SECONDS / 2 - 2 * TURN_NS);
            cr_expect_eq(idle_time, 0);
        }
}

/* Plain Linux would stretch each by the threads over the CPUs, if none of them spun. */
Test(turns, no_team_loses_much_to_linux_whatever_the_size_of_the_other)
{
    for (unsigned sixteenths = 1; sixteenths <= 16; sixteenths++)
        ON_EACH_MACHINE
        {
            const struct job *full = long_job(1, cpu_count);
            const struct job *other = long_job(1, cpu_count / 16 * sixteenths);
            run_for(10 * SECONDS);
            const double under_linux = 16.0 / (16 + sixteenths);
            cr_expect_geq(share_of(full), 0.74 * under_linux);
            cr_expect_geq(share_of(other), 0.74 * under_linux);
            cr_expect_leq(idle_time / (double)elapsed, 0.251);
        }
}

Test(turns, teams_collide_only_within_their_masks)
{
    ON_EACH_MACHINE
    {
        const struct job *first = bound_job(1, 16, 0, 8), *second = bound_job(2, 16, 0, 8);
        const struct job *apart = bound_job(1, 16, 8, 16), *unbound = long_job(3, cpu_count - 32);
        run_for(10 * SECONDS);
        expect_share(first, 0.5);
        expect_share(second, 0.5);
        cr_expect_eq(apart->longest_pause + unbound->longest_pause, 0);
    }
}

Test(turns, two_threads_fit_on_the_siblings_of_one_core)
{
    boot(128);
    const struct job *first = bound_job(1, 8, 0, 8), *second = bound_job(1, 8, 0, 8);
    run_for(SECONDS);
    cr_expect_eq(first->longest_pause + second->longest_pause, 0);
}

Test(turns, users_get_equal_time_however_many_teams_they_run)
{
    ON_EACH_MACHINE
    {
        const struct job *modest = long_job(1, cpu_count), *also_modest = long_job(2, cpu_count);
        for (unsigned i = 0; i < 5; i++)
            long_job(3, cpu_count);
        run_for(30 * SECONDS);
        expect_share(modest, 1.0 / 3);
        expect_share(also_modest, 1.0 / 3);
        for (unsigned i = 2; i < job_count; i++)
            expect_share(&jobs[i], 1.0 / 15);
    }
}

Test(turns, time_without_a_rival_is_neither_charged_nor_saved_up)
{
    boot(128);
    const struct job *early = long_job(1, 128);
    run_for(3600 * SECONDS);
    const struct job *late = long_job(2, 128);
    run_for(SECONDS);
    cr_expect_leq(early->longest_pause, TURN_NS);
    cr_expect_leq(late->longest_pause, TURN_NS);
}

Test(turns, a_newcomer_runs_at_once)
{
    for (unsigned user = 1; user <= 2; user++)
        ON_EACH_MACHINE
        {
            for (unsigned i = 0; i < 6; i++)
                long_job(1, cpu_count);
            const struct job *job = short_job(user, cpu_count, 2 * SECONDS + TURN_NS / 3, TURN_NS);
            run_for(3 * SECONDS);
            cr_expect_eq(job->first_ran, job->arrival);
            cr_expect_eq(job->ended, job->arrival + TURN_NS);
        }
}

Test(turns, a_short_job_ends_sooner_than_at_half_speed)
{
    boot(256);
    long_job(1, 256);
    const struct job *job = short_job(1, 256, SECONDS, 100 * MILLISECONDS);
    run_for(2 * SECONDS);
    cr_expect_eq(job->ended - job->arrival, 150 * MILLISECONDS);
}

/* More than the machine can do, so that newcomers always wait. */
static void flood(unsigned user, unsigned threads)
{
    for (int64_t i = 0; i < 400; i++)
        short_job(user, threads, i * 20 * MILLISECONDS, 30 * MILLISECONDS);
}

Test(turns, a_stream_of_newcomers_gets_half_the_time_and_no_cpu_idles)
{
    ON_EACH_MACHINE
    {
        const struct job *old = long_job(1, cpu_count);
        run_for(TURN_NS);
        flood(1, cpu_count);
        run_for(8 * SECONDS);
        expect_share(old, 0.5);
        cr_expect_leq(old->longest_pause, 2 * TURN_NS);
        cr_expect_eq(idle_time, 0);
    }
}

Test(turns, newcomers_cost_only_their_own_user)
{
    boot(128);
    const struct job *first = long_job(1, 128), *second = long_job(2, 128), *own = long_job(3, 128);
    run_for(4 * TURN_NS);
    flood(3, 128);
    run_for(8 * SECONDS);
    expect_share(first, 1.0 / 3);
    expect_share(second, 1.0 / 3);
    expect_share(own, 1.0 / 6);
}

Test(turns, a_stream_of_small_jobs_never_pauses_a_full_team)
{
    ON_EACH_MACHINE
    {
        const struct job *full = long_job(1, cpu_count);
        run_for(TURN_NS);
        flood(1, 4);
        run_for(9 * SECONDS);
        cr_expect_eq(full->longest_pause, 0);
        for (const struct job *job = jobs + 1; job < jobs + job_count; job++)
            cr_expect_eq(job->longest_pause, 0);
    }
}

Test(turns, each_of_many_teams_runs_within_a_second)
{
    boot(128);
    for (unsigned i = 0; i < 40; i++)
        long_job(1, 128);
    run_for(5 * SECONDS);
    for (unsigned i = 0; i < job_count; i++)
        jobs[i].longest_pause = jobs[i].paused_for = 0;
    run_for(5 * SECONDS);
    for (unsigned i = 0; i < job_count; i++)
        cr_expect_lt(jobs[i].longest_pause, SECONDS);
}

static unsigned below(uint64_t *seed, unsigned bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*seed >> 33) % bound;
}

Test(turns, no_team_starves_among_random_masks_and_users)
{
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        boot(SIZES[round % 2]);
        for (unsigned count = 2 + below(&seed, 7); count > 0; count--) {
            const unsigned cores = cpu_count / 2, first = below(&seed, cores);
            const unsigned end = first + 1 + below(&seed, cores - first);
            const unsigned user = below(&seed, 3);
            bound_job(user, 2 + below(&seed, 3 * (end - first)), first, end);
        }
        run_for(5 * SECONDS);
        for (unsigned i = 0; i < job_count; i++)
            cr_expect_lt(jobs[i].longest_pause, SECONDS, "round %d, job %u", (int)round, i);
    }
}
