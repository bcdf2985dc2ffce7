/* Packing by memory and places, and curves that are not concave, are knapsack problems. Small ones
 * are solved here by trying every placement, counting cores that are alike only once. */
#pragma once

#include "manager/policy/plan.h"

/* Try every placement of the movable allocations, if there are few enough. */
bool search_minimums(struct plan *plan);
void search_optimum(struct plan *plan);
