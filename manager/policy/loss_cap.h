/* Why cores stop moving. The search for shares is greedy, and a claim's terms differ a little
 * between holding and asking, so two answers can undo each other.
 *
 * A claim is capped once it has lost cores POLICY_MOST_LOSSES times, and an answer that takes cores
 * stands only if it changes a claim that is not capped. Those can lose only so often, and nobody
 * can gain without end. */
#pragma once

#include "manager/policy/plan.h"

/* Marks the losses, and calls off an answer that moves only capped claims. */
void loss_cap_apply(struct plan *plan);
