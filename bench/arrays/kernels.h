/* The loops that both sides run, from one object file, so that only the runtimes differ. */
#pragma once

#include <stddef.h>

enum { TRIAD_PASSES = 9, STENCIL_RUNS = 7 };

/* STREAM's triad: a = b + 3 c. */
void triad(double *a, const double *b, const double *c, size_t count);

/* One row of a 5-point sweep; `from` has a border all round, and rows `stride` apart. */
void sweep_row(double *to, const double *from, ptrdiff_t stride, size_t count);

/* What the grid holds before the first sweep. */
double initial_value(size_t row, size_t column);

/* Untouched memory in huge pages. Each call starts at another offset into them, as arrays of
 * Claims do, so that neither side suffers from cache conflicts. */
void *huge_pages(size_t size);
void free_huge_pages(void *memory, size_t size);
