/* Why a claim cannot have its minimum. */
#pragma once

#include "manager/policy/plan.h"

/* The obstacle that counting alone finds for the allocation's terms, on an empty machine. */
enum policy_obstacle refusal_by_count(const struct plan *plan, const struct allocation *allocation,
                                      unsigned *available);

/* Why an allocation that owns nothing did not get its minimum. */
enum policy_obstacle refusal_by_plan(const struct plan *plan, const struct allocation *allocation);
