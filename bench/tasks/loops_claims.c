#include "loops.h"

#include <claimed.h>

void with_two_cores(void (*body)(void *arg), void *arg)
{
    bench_in_claim("cores(2) && places(1)", body, arg);
}

void parallel_scale(size_t count, double *values)
{
    BENCH_OK(claim_for(0, count, scale_range, values));
}

double parallel_sum(size_t count, double *values)
{
    double sum = 0;
    BENCH_OK(claim_sum(0, count, sum_range, values, &sum));
    return sum;
}
