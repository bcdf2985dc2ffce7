/* One host's part in a change: making its places and slots match a grant. An invade is a change
 * from nothing, and a retreat one to nothing. The coordinator has one step under way at a time. */
#pragma once

#include "claims/change_step.h"
#include "claims/claim.h"

/* Who asks for a change, and which places must stay for it. */
struct request_terms {
    bool sticky;
    unsigned favorite_core; /* on this host, or NO_CORE */
    unsigned kept_count;
    const struct place_share *kept; /* on this host */
};

/* Each of these three starts a change, which host_claim_run_step() must end. */

/* Ask this host's manager. On failure nothing has started. */
claim_status host_claim_request(struct claim *claim, const claim_constraint *want,
                                const struct request_terms *terms);

/* The same with a new lease, which it takes over even if it fails. */
claim_status host_claim_open(struct claim *claim, const claim_constraint *want,
                             struct lease *lease);

void host_claim_withdraw(struct claim *claim);

/* Add what the host claim could have to an offer. A new host claim lists its home first. */
void host_claim_add_to(const struct claim *claim, struct offer *offer);

/* End a change that has not been admitted. */
void host_claim_decline(struct claim *claim);

/* Drop the record of a host claim that has nothing, unless this is host 0. */
void host_claim_prune(struct claim *claim);

/* A host_fn that takes a change step. Only STEP_DRAIN waits. */
claim_status host_claim_run_step(void *arg);
