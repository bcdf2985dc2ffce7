/* The steps of a change, on host 0. The caller owns the claim's change, and holds no lock. */
#pragma once

#include "claims/host_claim.h"

/* Before gathering offers: forget the last one, and list the hosts that have a branch. */
void trunk_begin(struct claim *claim);
void trunk_add_host(struct claim *claim, unsigned host);

/* From the offer: the coming places in order, and those that arrive and leave. */
void trunk_plan(struct claim *claim);

/* Whether the coming places, or their sizes, differ from the present ones. */
bool trunk_roll_changes(const struct claim *claim);

/* Have every branch take a step. */
void trunk_tell(struct claim *claim, enum step step);

/* STEP_ADMIT and STEP_KEEP_NEW as one, after trunk_adopt_roll(), if no place leaves. */
void trunk_admit_and_keep(struct claim *claim);

/* If the caller is an activity of another claim that may be paused, lend it the home's cores. */
void trunk_lend_to_caller(struct claim *claim);
void trunk_end_loan(struct claim *claim);

/* Counts the changes of all this program's claims that gave a core up. */
uint64_t trunk_epoch(void);

/* Until when the host is taken to have no core for us, because it had none. It becomes 0 when one
 * of our own claims lets go of cores there. */
_Atomic int64_t *trunk_full_until(unsigned host, bool background);
