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
    if (claim_team(greet, arg, 0) != CLAIM_OK)
        claim_fail(CLAIM_FAILED, claim_error());
}

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    const unsigned speedup[] = {100, 130, 150};
    claim_constraint *want =
        claim_and(claim_pe_quantity(1, 3), claim_scalability_curve(speedup, 3));

    claim_t claim;
    const bool ok = claim_invade(want, &claim) == CLAIM_OK &&
                    claim_infect(claim, work, NULL, 0) == CLAIM_OK &&
                    claim_retreat(claim) == CLAIM_OK;
    if (!ok)
        (void)fprintf(stderr, "%s\n", claim_error());
    claim_constraint_free(want);
    return !ok;
}

int main(int argc, char **argv)
{
    return claim_job_main(argc, argv, app);
}
