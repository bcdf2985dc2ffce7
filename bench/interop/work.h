/* A chain of dependent operations, so that its speed owes nothing to caches or vectors. */
#pragma once

/* Roughly, on a server core. */
static inline double microsecond_of_work(long seed)
{
    double x = (double)(seed % 7);
    for (int i = 0; i < 500; i++)
        x = x * 0.999 + 0.001;
    return x;
}

static inline double parallel_work(long microseconds)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long i = 0; i < microseconds; i++)
        sum += microsecond_of_work(i);
    return sum;
}
