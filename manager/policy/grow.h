/* Cores above the minimums go one at a time to the user who has least, and there to the claim that
 * gains most. A curve that is not concave is climbed along its concave hull. */
#pragma once

#include "manager/policy/plan.h"

/* How many cores each movable allocation gets above its minimum. */
void grow_allocations(struct plan *plan);
