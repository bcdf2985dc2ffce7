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

static void measure(void *kind)
{
    scale_often(1);
    bench_require(sum_range(0, indices, array) == (double)indices, "the loop missed an index");
    bench_report("cost",
                 bench_nanoseconds_each(strcmp(kind, "sum") == 0 ? sum_often : scale_often));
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
