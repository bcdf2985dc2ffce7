/* Who should hold which core: a pure function of the machine and the claims on it.
 *
 * One call answers two questions. The *share* is what a claim would hold if every claim could
 * change at once. The *target* is what it is to hold now, while plain claims keep their cores:
 *  - a plain requester gets at most its share, so its reinvade gives way to others and to waiters;
 *  - elastic claims also borrow what plain ones have not come for, and background ones the rest.
 *
 * Targets never overlap, but one may name a core that its holder has yet to let go of: an elastic
 * claim (recall it) or another requester (wait for its commit). While nothing else changes, cores
 * move only finitely often. docs/policy.md has the order of preferences. */
#pragma once

#include "manager/policy/input.h"

/* Tables of one machine, which must outlive it, and room to work in. One thread at a time. */
struct policy;

claim_status policy_create(const struct machine *machine, struct policy **out);
void policy_free(struct policy *policy);

/* One outcome for each claim, valid until the next call or a change of the input. Nothing is
 * remembered between calls. Allocates only when the input is larger than any before, and fails
 * only for lack of memory. */
claim_status policy_decide(struct policy *policy, const struct policy_input *input,
                           const struct policy_outcome **outcomes);

/* Why claim `index` was refused, as a sentence for FAIL() that names no holder. As snprintf(). */
void policy_describe(const struct policy_input *input, unsigned index,
                     const struct policy_outcome *outcome, char *text, size_t size);
