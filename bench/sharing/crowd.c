/* usage: crowd CLIENTS
 * What claimsd costs among CLIENTS - 1 other programs that hold a core each. Set CLAIMS_TOPOLOGY to
 * a machine with more cores than that, and CLAIMS_MANAGER to nothing or to a manager of it. */
#include "handover.h"

#include <claimed.h>

enum { ROUNDS = 200 };

static atomic_uint *arrivals;

static void hold_a_core(void)
{
    claim_t claim;
    BENCH_OK(claim_invade(bench_constraint("cores(1)"), &claim));
    bare_advance(arrivals);
    for (;;)
        pause();
}

static void report_median(const char *name, double *seconds)
{
    bench_report(name, 1e6 * bench_quantile(seconds, ROUNDS, 0.5));
}

static void time_calls(void)
{
    static double invades[ROUNDS], reinvades[ROUNDS], retreats[ROUNDS];
    claim_constraint *one = bench_constraint("cores(1)");
    claim_constraint *two = bench_constraint("cores(2) && places(1)");
    for (int round = 0; round < ROUNDS; round++) {
        claim_t claim;
        const double begin = bench_now();
        BENCH_OK(claim_invade(two, &claim));
        const double invaded = bench_now();
        BENCH_OK(claim_reinvade(claim, one));
        const double changed = bench_now();
        BENCH_OK(claim_retreat(claim));
        retreats[round] = bench_now() - changed;
        reinvades[round] = changed - invaded;
        invades[round] = invaded - begin;
    }
    report_median("invade-us", invades);
    report_median("reinvade-us", reinvades);
    report_median("retreat-us", retreats);
    claim_constraint_free(two);
    claim_constraint_free(one);
}

int main(int argc, char **argv)
{
    const long others = bench_argument(argc, argv, 1) - 1;
    arrivals = bare_shared_memory(sizeof *arrivals);
    const double begin = bench_now();
    for (unsigned i = 0; i < others; i++) {
        if (fork_helper())
            hold_a_core();
        bare_await_change(arrivals, i);
    }
    if (others > 0)
        bench_report("arrival-us", 1e6 * (bench_now() - begin) / (double)others);
    time_calls();
    bench_report("client-mib", bench_peak_mib());
    return 0;
}
