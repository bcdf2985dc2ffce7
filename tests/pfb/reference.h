/* The operations, cell by cell and in the documented order. Results are yours to free. */
#pragma once

#include "grids.h"

struct grid reference_combine(const struct grid *a, pfb_operator op, const struct grid *b);
struct grid reference_slice(const struct grid *grid, unsigned axis, size_t begin, size_t end);
struct grid reference_reduce(const struct grid *grid, pfb_reduction op, unsigned axes);
pfb_summary reference_summary(const struct grid *grid);
