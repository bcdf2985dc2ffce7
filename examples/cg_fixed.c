/* Conjugate gradients on the one core that a program starts with. */
#include "cg.h"

static int solve(int argc, char **argv)
{
    (void)argc, (void)argv;
    struct cg cg = cg_start();
    while (cg.residual_squared > 1e-12) {
        cg_step(&cg);
    }
    cg_print(&cg);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, solve);
}
