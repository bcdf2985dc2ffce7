#include "runtime/team/failure.h"

#include <stdio.h>

bool first_failure_keep(struct first_failure *first, claim_status status, const char *why)
{
    if (atomic_exchange(&first->is_taken, true))
        return false;
    (void)snprintf(first->why, sizeof first->why, "%s", why);
    atomic_store(&first->status, status);
    return true;
}

void first_failure_peek(const struct first_failure *first, claim_status *status, const char **why)
{
    const claim_status kept = atomic_load(&first->status);
    if (kept == CLAIM_OK)
        return;
    *status = kept;
    *why = first->why;
}

void team_failure_peek_cause(const struct team_failure *failure, claim_status *status,
                             const char **why)
{
    first_failure_peek(&failure->of_calls, status, why);
    first_failure_peek(&failure->of_member, status, why);
}
