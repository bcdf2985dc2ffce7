/* Which free cores an allocation takes. */
#pragma once

#include "manager/policy/plan.h"

/* Each stops at `goal` cores, and ignores budgets. */
void pick_listed(struct plan *plan, struct allocation *allocation, const unsigned *cores,
                 unsigned count, unsigned goal);
void pick_best(struct plan *plan, struct allocation *allocation, const core_word *among,
               unsigned goal);

/* One more core, with no care for which: a preferred one, a free one, or one got by displacing. */
bool pick_one_more(struct plan *plan, struct allocation *allocation);
