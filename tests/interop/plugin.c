/* A library that chooses its team size. Built by GCC and by Clang. */
#include <omp.h>

/* Each thread adds its share of 1000, and the first the size that was to be expected. */
long count_with(int threads)
{
    long count = 0;
    omp_set_num_threads(threads);
    const int expected = omp_get_max_threads();
#pragma omp parallel reduction(+ : count)
    {
#pragma omp for
        for (int i = 0; i < 1000; i++)
            count++;
        count +=
            omp_get_thread_num() == 0 ? 10000L * expected + 100000L * omp_get_num_threads() : 0;
    }
    return count;
}
