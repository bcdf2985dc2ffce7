/* Figure 3 of the Dynamic X10 paper: say what you can use, work, and give it back. */
#include <claims.h>
#include <stdio.h>

static void greet(void *arg)
{
    (void)arg;
    printf("hello from core %u of %u\n", claim_team_rank() + 1, claim_team_size());
}

static void work(void *arg)
{
    claim_check(claim_team(greet, arg, 0));
}

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    const unsigned speedup[] = {100, 130, 150};
    claim_constraint *want =
        claim_and(claim_pe_quantity(1, 3), claim_scalability_curve(speedup, 3));

    claim_t claim;
    claim_check(claim_invade(want, &claim));
    claim_check(claim_infect(claim, work, NULL, 0));
    claim_check(claim_retreat(claim));
    claim_constraint_free(want);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_job_main(argc, argv, app);
}
