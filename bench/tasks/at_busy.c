/* usage: at-busy idle|chain|yield|for|spawn
 * The mean time of a claim_at to a place that works in steps of 10 us. To an idle one, 10 us are
 * added. The calls are spaced unevenly, so that they meet every part of a step. */
#include <claimed.h>
#include <stdatomic.h>
#include <string.h>

enum { CALLS = 2000, STEP_US = 10 };

static atomic_bool stopped;

static void spin(double microseconds)
{
    for (const double end = bench_now() + 1e-6 * microseconds; bench_now() < end;)
        continue;
}

static bool step(void)
{
    if (stopped)
        return false;
    spin(STEP_US);
    return true;
}

static void nothing(void *arg)
{
    (void)arg;
}

static void chain(void *arg)
{
    if (step())
        claim_async(chain, arg, 0);
}

static void yield(void *arg)
{
    (void)arg;
    while (step())
        claim_yield();
}

static void steps(size_t begin, size_t end, void *arg)
{
    (void)arg;
    for (size_t i = begin; i < end && step(); i++)
        continue;
}

static void loop(void *arg)
{
    BENCH_OK(claim_for(0, 1000000, steps, arg));
}

static void descend(int depth);
CLAIM_VOID_TASK(descend, int);

static void descend(int depth)
{
    if (!step() || depth == 0)
        return;
    descend_task halves[2];
    descend_spawn(&halves[0], depth - 1);
    descend_spawn(&halves[1], depth - 1);
    descend_sync(&halves[1]);
    descend_sync(&halves[0]);
}

static void recurse(void *arg)
{
    (void)arg;
    descend(30);
}

static claim_fn *work_named(const char *name)
{
    const char *const names[] = {"idle", "chain", "yield", "for", "spawn"};
    claim_fn *const works[] = {nothing, chain, yield, loop, recurse};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(name, names[i]) == 0)
            return works[i];
    bench_fail("the work is idle, chain, yield, for or spawn");
}

static void measure(void *name)
{
    const claim_place far = claim_nth_place(claim_current(), 1);
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_at_async(far, work_named(name), NULL, 0);
    double total = 0;
    for (int call = 0; call < CALLS; call++) {
        spin(30 + call * 7919 % 400 / 10.0);
        const double began = bench_now();
        BENCH_OK(claim_at(far, nothing, NULL, 0));
        total += bench_now() - began;
    }
    stopped = true;
    BENCH_OK(claim_finish_end(&scope));
    bench_report("cost", 1e6 * total / CALLS + (work_named(name) == nothing ? STEP_US : 0));
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "name the work");
    bench_in_claim("cores(2) && places(2)", measure, argv[1]);
    return 0;
}
