/* usage: team-claims fork-join|barrier */
#include <claimed.h>
#include <string.h>

static void nothing(void *arg)
{
    (void)arg;
}

static void fork_and_join(long count)
{
    for (long i = 0; i < count; i++)
        BENCH_OK(claim_team(nothing, NULL, 0));
}

static void pass_barriers(void *arg)
{
    bench_require(claim_team_size() == 2, "the team does not have two members");
    for (long left = *(long *)arg; left > 0; left--)
        claim_barrier();
}

static void barriers(long count)
{
    BENCH_OK(claim_team(pass_barriers, &count, sizeof count));
}

static void measure(void *row)
{
    barriers(1);
    bench_report("cost",
                 bench_nanoseconds_each(strcmp(row, "barrier") == 0 ? barriers : fork_and_join));
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "name the row: fork-join or barrier");
    bench_in_claim("cores(2) && places(1)", measure, argv[1]);
    return 0;
}
