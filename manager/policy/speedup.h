/* What cores are worth to a claim, in 1024ths of a percent of speed-up. */
#pragma once

#include "manager/policy/plan.h"

uint64_t allocation_speedup(const struct allocation *allocation, unsigned cores);

/* Cores on a flat step of its curve that it has only to keep its places. */
unsigned allocation_stranded(const struct allocation *allocation);

/* Sets the step from its count, to at most `limit`, that gains most for each core. */
bool allocation_find_step(struct allocation *allocation, unsigned limit);

/* Decides between equal gains: how strong its title to that many cores is, from 0 to 4. */
unsigned allocation_title(const struct allocation *allocation, unsigned cores);
