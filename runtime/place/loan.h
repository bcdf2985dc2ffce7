/* Finding cores for places that have none: those of another place of their claim, or of a claim
 * that waits for theirs. */
#pragma once

#include "runtime/place/local_claim.h"

/* While a loan is listed, a paused claim runs on the cores of a place of another claim. */
struct loan {
    struct place *lender;
    LIST_ENTRY(loan) link;
};

/* Start the loan, or end it if `lender` is NULL. Does nothing if the claim has retreated. */
void local_claim_borrow(uint64_t claim_id, struct loan *loan, struct place *lender);

/* Under the local claim's lock, after slots, places or loans have changed: count the cores, and
 * find a scheduler for each place that has none. */
void local_claim_update_servers(struct local_claim *local);
