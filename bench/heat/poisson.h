/* The problem that both sides solve, and the check that both must pass:
 * 4 u - (sum of the four neighbours) = source on size x size points, with u = 0 around them. */
#pragma once

#include <stddef.h>

static const double poisson_tolerance = 1e-8;

/* A smooth part, which is the slowest to converge, and a rough one. */
static inline double poisson_source(size_t row, size_t column)
{
    return (double)(int)((7 * row + 13 * column) % 16) / 8;
}

/* Recompute the residual, end the program if it is too large, and report it and the answer. */
void poisson_check(const double *solution, size_t size);
