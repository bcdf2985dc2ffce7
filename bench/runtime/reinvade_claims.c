/* usage: reinvade-claims same|change */
#include <claimed.h>
#include <string.h>

static claim_constraint *one_core, *two_cores;

static void stay(long count)
{
    const claim_t claim = claim_current();
    for (long i = 0; i < count; i++)
        BENCH_OK(claim_reinvade(claim, one_core));
}

static void check_team(void *arg)
{
    (void)arg;
    bench_require(claim_team_size() == 2, "the claim did not grow");
}

static void grow_and_shrink(long count)
{
    const claim_t claim = claim_current();
    for (long i = 0; i < count; i++) {
        BENCH_OK(claim_reinvade(claim, two_cores));
        BENCH_OK(claim_team(check_team, NULL, 0));
        BENCH_OK(claim_reinvade(claim, one_core));
        bench_require(claim_cores(claim) == 1, "the claim did not shrink");
    }
}

static void measure(void *row)
{
    bench_report("cost", bench_nanoseconds_each(strcmp(row, "same") == 0 ? stay : grow_and_shrink));
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "name the row: same or change");
    one_core = bench_constraint("cores(1)");
    two_cores = bench_constraint("cores(2) && places(1)");
    bench_in_claim("cores(1)", measure, argv[1]);
    claim_constraint_free(two_cores);
    claim_constraint_free(one_core);
    return 0;
}
