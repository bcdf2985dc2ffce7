/* A giver holds two busy cores and lets go of one, again and again. A taker, in another process,
 * notes when its code first runs there. The giver's other core stays busy meanwhile. */
#pragma once

#include <bare.h>
#include <signal.h>
#include <sys/prctl.h>

enum { HANDOVERS = 400 };

struct progress {
    atomic_uint offered, taken; /* counts of hand-overs */
    double offered_at, taken_at;
};

static inline void stay_busy(void *unused)
{
    (void)unused;
    for (const double end = bench_now() + 100e-6; bench_now() < end;)
        continue;
}

/* True in the child, which ends with its parent. */
static inline bool fork_helper(void)
{
    const pid_t child = fork();
    bench_require(child >= 0, "fork failed");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child == 0;
}

/* For the taker to call whenever it runs. */
static inline void note_arrival(struct progress *progress)
{
    const unsigned offered = atomic_load(&progress->offered);
    if (offered == atomic_load(&progress->taken))
        return;
    progress->taken_at = bench_now();
    atomic_store(&progress->taken, offered);
}

/* `take_back` returns once the taker has stopped and both cores have been busy for a while. */
static inline void time_handovers(struct progress *progress, void (*take_back)(void),
                                  void (*let_go)(void))
{
    double delays[HANDOVERS];
    for (unsigned i = 0; i < HANDOVERS; i++) {
        take_back();
        progress->offered_at = bench_now();
        atomic_store(&progress->offered, i + 1);
        let_go();
        while (atomic_load(&progress->taken) != i + 1)
            bench_require(bench_now() < progress->offered_at + 10, "the core never arrived");
        delays[i] = 1e6 * (progress->taken_at - progress->offered_at);
    }
    bench_report("cost", bench_quantile(delays, HANDOVERS, 0.5));
    bench_report("p99", bench_quantile(delays, HANDOVERS, 0.99));
}
