/* The assignment problem. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Give each of `count` columns a row of its own, so that the sum of cost[row * count + column] is
 * least. False if there is no memory. */
bool assignment_solve(unsigned count, const int64_t *cost, unsigned *row_of_column);
