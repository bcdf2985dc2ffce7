/* The counts are settled, and the plan proves that they fit. This picks the cores anew, with care:
 * faster kinds, cores already held, few and near tiles, cores that nothing else runs on. */
#pragma once

#include "manager/policy/plan.h"

/* The best cores for those counts. */
void arrange_allocations(struct plan *plan);
