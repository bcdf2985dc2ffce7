/* Conjugate gradients on whatever cores are free at each step. The arrays follow. */
#include "cg.h"

static int solve(int argc, char **argv)
{
    (void)argc, (void)argv;
    claim_constraint *want = claim_pe_quantity(1, CLAIM_ALL);
    struct cg cg = cg_start();
    while (cg.residual_squared > 1e-12) {
        claim_check(claim_reinvade_with(claim_current(), want, NULL, NULL));
        claim_check(claim_rebalance(claim_current()));
        cg_step(&cg);
    }
    cg_print(&cg);
    claim_constraint_free(want);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, solve);
}
