/* What cores are worth to a claim, in 1024ths of a percent of speed-up. */
#pragma once

#include "manager/policy/plan.h"

uint64_t allocation_speedup(const struct allocation *allocation, unsigned cores);

/* Cores on a flat step of its curve which add no speed-up, and only keep its places. */
unsigned allocation_surplus(const struct allocation *allocation);

/* Sets the step from its count, to at most `limit`, that gains most for each core. */
bool allocation_find_step(struct allocation *allocation, unsigned limit);

/* Decides between equal gains: a rank from 0 to 4 for having that many cores; the higher wins. */
unsigned allocation_tie_rank(const struct allocation *allocation, unsigned cores);
