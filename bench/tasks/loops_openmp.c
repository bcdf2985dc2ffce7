/* A static schedule, which is OpenMP's best for even work: one call for each thread. */
#include "loops.h"

void with_two_cores(void (*body)(void *arg), void *arg)
{
    body(arg);
}

void parallel_scale(size_t count, double *values)
{
#pragma omp parallel for num_threads(2) schedule(static)
    for (size_t half = 0; half < 2; half++)
        scale_range(half * count / 2, (half + 1) * count / 2, values);
}

double parallel_sum(size_t count, double *values)
{
    double sum = 0;
#pragma omp parallel for num_threads(2) schedule(static) reduction(+ : sum)
    for (size_t half = 0; half < 2; half++)
        sum += sum_range(half * count / 2, (half + 1) * count / 2, values);
    return sum;
}
