/* One host's part in a change: making its places and seats match a grant. An invade is a change
 * from nothing, and a retreat one to nothing. The trunk has one step under way at a time. */
#pragma once

#include "claims/change_step.h"
#include "claims/claim.h"

/* Who asks for a change, and which places must stay for it. */
struct terms {
    bool sticky;
    unsigned favorite_core; /* on this host, or NO_CORE */
    unsigned kept_count;
    const struct place_share *kept; /* on this host */
};

/* Each of these three starts a change, which a bulletin must end. */

/* Ask this host's manager. On failure nothing has started. */
claim_status branch_request(struct claim *claim, const claim_constraint *want,
                            const struct terms *terms);

/* The same with a new lease, which it takes over even if it fails. */
claim_status branch_open(struct claim *claim, const claim_constraint *want, struct lease *lease);

void branch_withdraw(struct claim *claim);

/* Add what the branch could have to an offer. A new branch lists its home first. */
void branch_add_to(const struct claim *claim, struct offer *offer);

/* End a change that has not been admitted. */
void branch_decline(struct claim *claim);

/* Drop the record of a branch that has nothing, unless this is host 0. */
void branch_prune(struct claim *claim);

/* A host_fn that takes a bulletin. Only STEP_DRAIN waits. */
claim_status branch_follow(void *arg);
