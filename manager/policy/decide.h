/* The course of a decision: the shares first, and then what of them can be had now. */
#pragma once

#include "manager/policy/plan.h"

/* Fills in plan->outcomes. Each list has room for all cores. */
void decide_outcomes(struct plan *plan, unsigned *share_cores, unsigned *target_cores);
