/* Why this thread's NULL constraints are NULL.
 *
 * A NULL carries nothing, so the causes are kept on a stack that mirrors how expressions are
 * evaluated: a failed constructor pushes one, and joining two NULLs drops the later of their two.
 * Causes that the program has dealt with sink, and are never mistaken for the first. */
#pragma once

#include <claims/constraint.h>

/* Keep claim_error() as the cause of a new NULL, and return that NULL. */
claim_constraint *cause_push(void);

void cause_drop_latest(void);

/* Make the latest cause claim_error() again. */
void cause_report(void);
