/* OpenBLAS plans a call for omp_get_max_threads() threads, which then wait for each other in a
 * region without num_threads. The wrappers know it by its file's name. */
#include <omp.h>

int plan(void);
int run(void);

int plan(void)
{
    volatile int threads = omp_get_max_threads(); /* not a tail call */
    return threads;
}

int run(void)
{
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads;
}
