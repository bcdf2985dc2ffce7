/* Cores that an elastic or background claim gains and loses between activities. The manager posts a
 * notice for a core (offered, wanted or recalled), and these functions act on it. */
#pragma once

#include "runtime/place/local_claim.h"
#include "runtime/place/offered_cores.h"

/* Give the slot's core back if it is recalled, or if it is wanted, `idle` and its place has no
 * work. `holder` is the caller if it has the slot, and NULL for a slot that nobody holds. */
bool elastic_give_back(struct core_slot *slot, struct worker *holder, bool idle);

/* Give back every vacant slot as idle, even below the minimum, which the manager keeps booked. */
void elastic_lend(struct local_claim *local);

/* Whether a recall of this slot could be obeyed now. */
bool elastic_may_recall(struct core_slot *slot);

/* For a spare thread: act on the notices of a slot that nobody holds. True if something changed. */
bool elastic_check_notices(struct core_slot *slot);

/* For a WORKER_READY worker that has left `slot`: sleep until it is released. If that core is
 * offered meanwhile, the worker accepts it itself, which saves waking a spare thread. */
void elastic_await_slot(struct core_slot *slot, struct worker *self);

void elastic_want_more(struct place *place);

/* Between these two the lease belongs to the caller, and no elastic core moves. Call them under the
 * local claim's lock. A new lease gets its first offers after elastic_thaw(). */
void elastic_freeze(struct local_claim *local);
void elastic_thaw(struct local_claim *local);

/* Under the local claim's lock: lease_is_settled(). */
bool elastic_is_settled(struct local_claim *local, const claim_constraint *want, bool sticky);

/* Frozen, under the local claim's lock: the lease is about to close. */
void elastic_forget(struct local_claim *local);

/* Under the local claim's lock and turn: mark the slots that a team of an elastic claim keeps. */
void elastic_team_starts(struct local_claim *local);

/* Let those slots move again. Takes the lock. */
void elastic_team_ends(struct local_claim *local);
