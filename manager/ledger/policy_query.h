/* Builds the policy's input from the ledger, and keeps the answer. */
#pragma once

#include "manager/ledger/ledger.h"
#include "manager/policy/policy.h"

static inline bool core_is_overdue(const struct ledger_core *core, int64_t now)
{
    return core->leaving_since != 0 && now - core->leaving_since >= OVERDUE_NS;
}

struct policy_query {
    struct policy *policy;
    struct policy_input input;
    const struct policy_outcome *outcomes;
    struct lease_record **leases; /* by claim: the one that it stands for, unless that is asking */

    /* Room for the input, which only grows. */
    struct buffers buffers;
    struct policy_claim *claims;
    struct demand *demands; /* by claim: a demand that replaces its own */
    struct policy_process *processes;
    unsigned *user_caps;
    core_word *sets;
    unsigned capacity;
    unsigned *numbers; /* every list of cores and tiles in the input */
    size_t number_count, number_capacity;
    unsigned set_count;

    uint64_t *booked; /* by node: the memory of lenders */
    core_word *withheld;
    core_word *lendable; /* held, and to be granted all the same */
};

void policy_query_finish(struct policy_query *query);

/* Ask about every lease record, and every request but those of stopped processes and of lenders.
 * Sets request->index. */
claim_status policy_query_all(struct policy_query *query, struct ledger *ledger, int64_t now);

struct loan_terms {
    core_word *open;     /* idle cores that it may borrow */
    core_word *withheld; /* out of the pool, or idle and not to be had */
    core_word *allowed;  /* in place of its mask and of its user's cap */
    bool recalls;        /* elastic claims make room for it */
};

/* Ask about one request, which keeps the cores that it has lent. Its claims come first, and
 * request->index is set to 0. Nobody else grows. */
claim_status policy_query_alone(struct policy_query *query, struct ledger *ledger, int64_t now,
                                struct request *request, const struct loan_terms *terms);

/* For an answer of policy_query_all() that will be carried out. */
void policy_query_count_losses(const struct policy_query *query, const struct ledger *ledger);

/* The first of a request's outcomes that is refused for its own sake; NULL if all are granted. */
const struct policy_outcome *policy_query_obstacle(const struct policy_query *query,
                                                   const struct request *request);
