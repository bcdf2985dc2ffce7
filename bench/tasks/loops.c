/* usage: loops-RUNTIME for|sum INDICES */
#include "loops.h"

#include <bench.h>
#include <stdlib.h>
#include <string.h>

static size_t indices;
static double *array;

void scale_range(size_t begin, size_t end, void *values)
{
    double *each = values;
    for (size_t i = begin; i < end; i++)
        each[i] = 0.5 * each[i] + 1;
}

double sum_range(size_t begin, size_t end, void *values)
{
    const double *each = values;
    double sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += each[i];
    return sum;
}

static void scale_often(long count)
{
    for (long i = 0; i < count; i++)
        parallel_scale(indices, array);
}

static void sum_often(long count)
{
    for (long i = 0; i < count; i++)
        bench_require(parallel_sum(indices, array) == (double)indices, "the sum is wrong");
}

/* A loop that takes milliseconds is timed by itself, which keeps the run short. */
static double nanoseconds_each(void (*batch)(long count))
{
    enum { LONG_LOOP = 1000000, SAMPLES = 21 };
    if (indices <= LONG_LOOP)
        return bench_nanoseconds_each(batch);
    double samples[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) {
        const double began = bench_now();
        batch(1);
        samples[i] = bench_now() - began;
    }
    return 1e9 * bench_quantile(samples, SAMPLES, 0.5);
}

static void measure(void *kind)
{
    scale_often(1);
    bench_require(sum_range(0, indices, array) == (double)indices, "the loop missed an index");
    bench_report("cost", nanoseconds_each(strcmp(kind, "sum") == 0 ? sum_often : scale_often));
}

int main(int argc, char **argv)
{
    indices = (size_t)bench_argument(argc, argv, 2);
    array = calloc(indices, sizeof *array);
    bench_require(array != NULL, "there is no memory");
    with_two_cores(measure, argv[1]);
    free(array);
    return 0;
}
