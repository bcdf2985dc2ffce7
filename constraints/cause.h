/* The error messages of this thread's constraint constructors that returned NULL.
 *
 * A NULL cannot carry its cause, so the causes are kept on a stack. A failed constructor pushes
 * one, and joining two NULLs drops the later cause. So the top is always the first failure in the
 * latest expression, and causes from earlier expressions lie below it. */
#pragma once

#include <claims/constraint.h>

/* Keep claim_error() as the cause of a new NULL, and return that NULL. */
claim_constraint *cause_push(void);

void cause_drop_latest(void);

/* Make the latest cause claim_error() again. */
void cause_report(void);
