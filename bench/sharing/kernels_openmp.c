/* Built without OpenMP, this is the serial program that measures the total work. */
#include "kernels.h"

void run_as(enum role role, void (*body)(void *arg), void *arg)
{
    (void)role;
    body(arg);
}

void parallel_sweeps(long steps)
{
#pragma omp parallel
    for (long step = 0; step < steps; step++) {
#pragma omp for schedule(static)
        for (size_t half = 0; half < 2; half++)
            sweep_rows(step, half * STENCIL_ROWS / 2, (half + 1) * STENCIL_ROWS / 2);
    }
}

void parallel_crunch(size_t count, double *results)
{
    enum { CHUNK = 50 };
#pragma omp parallel for schedule(dynamic)
    for (size_t begin = 0; begin < count; begin += CHUNK)
        crunch(begin, begin + CHUNK < count ? begin + CHUNK : count, results);
}
