/* usage: handover-claims confirm|reinvade
 * The giver shrinks its claim, and the taker has a background claim. The core is let go of when
 * the change is confirmed; `reinvade` also times the request that comes before. */
#include "handover.h"

#include <claimed.h>
#include <string.h>

static struct progress *progress;
static atomic_uint *taker_started;
static claim_constraint *one_core, *two_cores;
static bool times_request;
static claim_change *change;

static void take(void *unused)
{
    (void)unused;
    bare_advance(taker_started);
    for (;;) {
        note_arrival(progress);
        claim_yield();
    }
}

static void take_back(void)
{
    BENCH_OK(claim_reinvade(claim_current(), two_cores));
    if (!times_request)
        BENCH_OK(claim_reinvade_request(claim_current(), one_core, &change));
    BENCH_OK(claim_team(stay_busy, NULL, 0));
    bench_require(claim_cores(claim_current()) == 2, "the core did not come back");
}

static void let_go(void)
{
    BENCH_OK(times_request ? claim_reinvade(claim_current(), one_core)
                           : claim_reinvade_confirm(change));
}

static void give(void *unused)
{
    (void)unused;
    time_handovers(progress, take_back, let_go);
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "name what to time: confirm or reinvade");
    times_request = strcmp(argv[1], "reinvade") == 0;
    bench_keep_cores(2);
    progress = bare_shared_memory(sizeof *progress);
    taker_started = bare_shared_memory(sizeof *taker_started);
    if (fork_helper())
        bench_in_claim("cores(1) && background", take, NULL);
    bare_await_change(taker_started, 0);
    one_core = bench_constraint("cores(1)");
    two_cores = bench_constraint("cores(2) && wait(5s)");
    bench_in_claim("cores(1)", give, NULL);
    claim_constraint_free(two_cores);
    claim_constraint_free(one_core);
    return 0;
}
