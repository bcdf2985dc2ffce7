/* Steps 1 and 2: an OpenMP program that knows nothing of Claims. Run it as
 *
 *     claims run -- ./pi
 *     claims run --cores 2-4 -- ./pi
 */
#include "quarter_circle.h"

#include <omp.h>
#include <stdio.h>

int main(void)
{
    double pi = 0;
    for (int slice = 0; slice < SLICES; slice++)
        pi += 4 * area_of_slice(slice);
    printf("pi = %.6f, with teams of %d\n", pi, omp_get_max_threads());
    return 0;
}
