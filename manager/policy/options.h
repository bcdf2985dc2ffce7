/* The cores that an allocation's terms allow it. */
#pragma once

#include "manager/policy/plan.h"

/* Fills plan->options with the cores, free or not, that its terms let it take next. */
void allocation_options(struct plan *plan, const struct allocation *allocation, bool owed_first);

/* Adds to `zone` the cores of the tiles on which it has places. */
void allocation_add_places(const struct plan *plan, const struct allocation *allocation,
                           core_word *zone);
