/* Why cores stop moving. The search for shares is greedy, and a claim's terms differ a little
 * between holding and asking, so two answers can undo each other.
 *
 * A claim rests once it has lost cores POLICY_MOST_LOSSES times, and an answer that takes cores
 * stands only if it changes a claim that does not rest. Those can lose only so often, and nobody
 * can gain without end. */
#pragma once

#include "manager/policy/plan.h"

/* Marks the losses, and calls off an answer that moves only claims at rest. */
void rest_review(struct plan *plan);
