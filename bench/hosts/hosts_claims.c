/* Usage: hosts-claims at BYTES | grow MICROSECONDS | team | barrier | all-reduce | reinvade | idle
 * On two ranks with a core each; `reinvade` takes any number. */
#include "claimed.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static claim_constraint *both_ranks;
static unsigned char *closure;
static size_t closure_size;

static claim_place other_place(void)
{
    return claim_nth_place(claim_current(), 1);
}

static void count_visit(void *arg)
{
    ++*(long *)arg;
}

static void at_batch(long count)
{
    const claim_place place = other_place();
    *(long *)closure = 0;
    for (long i = 0; i < count; i++)
        BENCH_OK(claim_at(place, count_visit, closure, closure_size));
    bench_require(*(long *)closure == count, "a visit was lost");
}

static void time_at(size_t size)
{
    closure_size = size;
    closure = malloc(size);
    bench_require(closure != NULL && size >= sizeof(long), "no closure of that size");
    memset(closure, 1, size);
    bench_report("cost", bench_nanoseconds_each(at_batch) / 1e3);
    free(closure);
}

struct witness {
    pid_t process;
    double cpu_seconds;
};

static void testify(void *arg)
{
    *(struct witness *)arg = (struct witness){getpid(), (double)clock() / CLOCKS_PER_SEC};
}

/* The pauses differ a little, so that they do not fall in step with the idle rank's polls. */
static void time_growth(long pause_us)
{
    claim_constraint *one_rank = bench_constraint("cores(1)");
    const int rounds = pause_us > 100000 ? 3 : 51;
    struct witness before = {0};
    BENCH_OK(claim_at(other_place(), testify, &before, sizeof before));
    for (int round = 0; round < rounds; round++) {
        BENCH_OK(claim_reinvade_with(claim_current(), one_rank, NULL, NULL));
        bench_require(claim_places(claim_current()) == 1, "the rank did not leave");
        const double left = bench_now();
        usleep((useconds_t)(pause_us + pause_us * round / rounds / 100));

        const double began = bench_now();
        struct witness after = {0};
        BENCH_OK(claim_reinvade(claim_current(), both_ranks));
        BENCH_OK(claim_at(other_place(), testify, &after, sizeof after));
        bench_report("cost", (bench_now() - began) * 1e3);
        bench_require(after.process != getpid(), "the activity ran on the same rank");
        bench_report("idle-percent",
                     100 * (after.cpu_seconds - before.cpu_seconds) / (began - left));
        before = after;
    }
    claim_constraint_free(one_rank);
}

static void nothing(void *arg)
{
    (void)arg;
}

static void team_batch(long count)
{
    for (long i = 0; i < count; i++)
        BENCH_OK(claim_team(nothing, NULL, 0));
}

static void barriers(void *count)
{
    for (long i = 0; i < *(long *)count; i++)
        claim_barrier();
}

static void barrier_batch(long count)
{
    BENCH_OK(claim_team(barriers, &count, sizeof count));
}

static void sums(void *count)
{
    for (long i = 0; i < *(long *)count; i++) {
        double value = 1;
        BENCH_OK(claim_all_reduce(&value, 1, CLAIM_F64, CLAIM_SUM));
        bench_require(value == 2, "the sum is wrong");
    }
}

static void all_reduce_batch(long count)
{
    BENCH_OK(claim_team(sums, &count, sizeof count));
}

/* The mean over a second, so that any call which asks another rank counts. */
static void time_reinvade(void)
{
    claim_constraint *all = bench_constraint("cores(1,all)");
    BENCH_OK(claim_reinvade(claim_current(), all));
    const double began = bench_now();
    long count = 0;
    for (; bench_now() - began < 1; count += 1000)
        for (int i = 0; i < 1000; i++)
            BENCH_OK(claim_reinvade(claim_current(), all));
    bench_report("cost", (bench_now() - began) * 1e9 / (double)count);
    bench_report("places", claim_places(claim_current()));
    claim_constraint_free(all);
}

/* The percentage of a core that a rank uses while a loop of reinvades asks it for cores in vain. */
static void time_idling(void)
{
    claim_constraint *one = bench_constraint("cores(1)");
    claim_constraint *all = bench_constraint("cores(1,all)");
    claim_t blocker;
    BENCH_OK(claim_reinvade_with(claim_current(), one, NULL, NULL));
    BENCH_OK(claim_invade(one, &blocker));
    struct witness before = {0};
    struct witness after = {0};
    BENCH_OK(claim_infect(blocker, testify, &before, sizeof before));
    const double began = bench_now();
    while (bench_now() - began < 1.5)
        BENCH_OK(claim_reinvade(claim_current(), all));
    BENCH_OK(claim_infect(blocker, testify, &after, sizeof after));
    bench_require(after.process != getpid(), "the other claim is on the same rank");
    bench_report("cost", 100 * (after.cpu_seconds - before.cpu_seconds) / (bench_now() - began));
    BENCH_OK(claim_retreat(blocker));
    claim_constraint_free(one);
    claim_constraint_free(all);
}

static int app(int argc, char **argv)
{
    const char *work = argc > 1 ? argv[1] : "";
    if (strcmp(work, "at") == 0)
        time_at((size_t)bench_argument(argc, argv, 2));
    else if (strcmp(work, "grow") == 0)
        time_growth(bench_argument(argc, argv, 2));
    else if (strcmp(work, "team") == 0)
        bench_report("cost", bench_nanoseconds_each(team_batch) / 1e3);
    else if (strcmp(work, "barrier") == 0)
        bench_report("cost", bench_nanoseconds_each(barrier_batch) / 1e3);
    else if (strcmp(work, "all-reduce") == 0)
        bench_report("cost", bench_nanoseconds_each(all_reduce_batch) / 1e3);
    else if (strcmp(work, "reinvade") == 0)
        time_reinvade();
    else if (strcmp(work, "idle") == 0)
        time_idling();
    else
        bench_fail("no such work");
    return 0;
}

int main(int argc, char **argv)
{
    both_ranks = bench_constraint("cores(2) && places(2)");
    const int result = claim_main_with(both_ranks, argc, argv, app);
    claim_constraint_free(both_ranks);
    return result;
}
