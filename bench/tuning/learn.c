/* tuning-learn BEST KNOWN: units of 1 ms on the BEST number of cores, 1 or 2, and of 2 ms on the
 * other. With KNOWN 1 the claim has that size throughout; with 0 it starts on both and learns. */
#include "claimed.h"
#include "spin.h"

static unsigned best;

static void member(void *arg)
{
    (void)arg;
    spin(claim_team_size() == best ? 1e-3 : 2e-3);
}

static void run_known(void *arg)
{
    for (int unit = 0; unit < UNITS; unit++)
        BENCH_OK(claim_team(member, arg, 0));
}

static void run_learning(void *arg)
{
    claim_constraint *want = bench_constraint("cores(1,2) && places(1)");
    claim_learner *learner;
    BENCH_OK(claim_learner_create(NULL, &learner));
    for (int unit = 0; unit < UNITS; unit++) {
        BENCH_OK(claim_unit_begin(learner, claim_current(), want));
        BENCH_OK(claim_team(member, arg, 0));
        BENCH_OK(claim_unit_end(learner, 1));
    }
    bench_report("learnt-best", (double)claim_learner_curve(learner, NULL, 0));
    claim_learner_destroy(learner);
    claim_constraint_free(want);
}

int main(int argc, char **argv)
{
    best = (unsigned)bench_argument(argc, argv, 1);
    const bool known = bench_argument(argc, argv, 2);
    const double began = bench_now();
    bench_in_claim(known && best == 1 ? "cores(1)" : "cores(2) && places(1)",
                   known ? run_known : run_learning, NULL);
    bench_report("cost", bench_now() - began);
    return 0;
}
