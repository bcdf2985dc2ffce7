/* How long a request may wait, and where it stands in the queue. */
#pragma once

#include "manager/ledger/ledger.h"

/* How long a request may wait for its minimum: NEVER for ever, and 0 for recalls alone. */
int64_t request_wait_ns(const struct request *request);

/* The fewest cores with which it could be granted. */
unsigned request_least_cores(const struct request *request);

/* True if its process or another rank of its job holds cores. Those are freed only after it is
 * granted, so it must not wait behind requests that need them. */
bool request_may_pass(const struct ledger *ledger, const struct request *request);

/* Lower goes first: those that may pass, then the user who holds least, then by `place` in line. */
uint64_t request_turn(const struct ledger *ledger, const struct request *request, unsigned place);

/* Whether they are ranks of one MPI job. */
bool holders_are_siblings(const struct holder *a, const struct holder *b);

static inline bool request_is_lenders(const struct request *request)
{
    return request->lease != NULL && request->lease->lent > 0;
}
