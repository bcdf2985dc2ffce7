#include "../runtime/pinned_arena.hpp"
#include "loops.h"

#include <functional>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>

using range = tbb::blocked_range<size_t>;

void with_two_cores(void (*body)(void *arg), void *arg)
{
    run_in_pinned_arena(2, body, arg);
}

void parallel_scale(size_t count, double *values)
{
    tbb::parallel_for(
        range(0, count), [=](range part) { scale_range(part.begin(), part.end(), values); },
        tbb::PARTITIONER());
}

double parallel_sum(size_t count, double *values)
{
    return tbb::parallel_reduce(
        range(0, count), 0.0,
        [=](range part, double sum) { return sum + sum_range(part.begin(), part.end(), values); },
        std::plus<>(), tbb::PARTITIONER());
}
