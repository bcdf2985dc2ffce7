/* Step 3: the same program, whose teams grow and shrink with its claim.
 *
 *     cc -fopenmp pi_malleable.c $(pkg-config --cflags --libs claims-omp) -lm
 */
#include "quarter_circle.h"

#include <claims/omp.h>
#include <stdio.h>

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    claim_constraint *want = claim_constraint_parse("cores(1,all) && places(1)");
    double pi = 0;
    for (int slice = 0; slice < SLICES; slice++) {
        claim_check(claim_reinvade(claim_current(), want));
        pi += 4 * area_of_slice(slice);
    }
    printf("pi = %.6f, with teams of %d\n", pi, omp_get_max_threads());
    claim_constraint_free(want);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
