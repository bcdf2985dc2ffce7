/* Cores that come and go between activities: the runtime's side of the manager's notices. */
#pragma once

#include "runtime/place/local_claim.h"

/* Give the seat's core back if it is recalled, or if it is wanted, `idle` and its place has no
 * work. `holder` is the caller if it has the seat, and NULL for a seat that nobody holds. */
bool elastic_give_back(struct seat *seat, struct worker *holder, bool idle);

/* Give back every vacant seat as idle, even below the minimum, which the manager keeps booked. */
void elastic_lend(struct group *group);

/* Whether a recall of this seat could be obeyed now. */
bool elastic_may_recall(struct seat *seat);

/* For a spare: act on the notices of a seat that nobody holds. True if something changed. */
bool elastic_attend(struct seat *seat);

/* For a WORKER_READY worker that has left `seat`: sleep until it is released. If that core is
 * offered meanwhile, it takes that itself, which saves a spare's waking and a change of threads. */
void elastic_await_seat(struct seat *seat, struct worker *self);

void elastic_want_more(struct place *place);

/* Between these the lease belongs to the caller, and no elastic core moves. Under the group's
 * lock. Thawing is also how a new lease starts to be listened to. */
void elastic_freeze(struct group *group);
void elastic_thaw(struct group *group);

/* Under the group's lock: lease_is_settled(). */
bool elastic_is_settled(struct group *group, const claim_constraint *want, bool sticky);

/* Frozen, under the group's lock: the lease is about to close. */
void elastic_forget(struct group *group);

/* Before an elastic claim is granted a tile: put a spare at each core that may be offered. */
claim_status elastic_prepare_tile(const struct machine *machine, unsigned tile);

/* Under the group's lock and turn: mark the seats that a team of an elastic claim keeps. */
void elastic_team_starts(struct group *group);

/* Let those seats move again. Takes the lock. */
void elastic_team_ends(struct group *group);
