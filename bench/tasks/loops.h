/* The loop rows: one driver and one pair of bodies, with each runtime's loop around them. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every side calls this same machine code. `values` is the array. */
void scale_range(size_t begin, size_t end, void *values);
double sum_range(size_t begin, size_t end, void *values);

/* Each runtime defines these. The loops are called from within `body`. */
void with_two_cores(void (*body)(void *arg), void *arg);
void parallel_scale(size_t count, double *values);
double parallel_sum(size_t count, double *values);

#ifdef __cplusplus
}
#endif
