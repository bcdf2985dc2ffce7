/* Augmenting paths: an allocation takes a core whose owner moves to another, and so on to a free
 * one. */
#pragma once

#include "manager/policy/plan.h"

/* One more core, by the shortest chain of moves of movable allocations. */
bool displace_for(struct plan *plan, struct allocation *allocation);
