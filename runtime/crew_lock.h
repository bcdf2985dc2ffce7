/* What a crew's seats (crew.c) and its queues (queues.c) share. */
#pragma once

#include "runtime/crew.h"

/* `wanted` and `news` are functions of the locked state, published on every unlock. */
void crew_unlock(struct crew *crew);

/* Lock the crew that a pointer names, when that changes only under the named crew's lock. */
struct crew *crew_lock_named(struct crew *_Atomic *pointer);

/* If the answer changes later, a crew_resort() follows. */
struct crew *crew_lock_of(struct place *place);

/* The same, to bring it a message or a ready worker. */
struct crew *crew_lock_for_arrival(struct place *place);

/* A place without seats has a crew of its own too, which may have to ask the manager for some. */
void crew_advertise_for(struct place *place, struct crew *crew);

/* Under the lock: make the seats' holders look at their situation at their next boundary. */
void crew_alert_holders(const struct crew *crew, const struct worker *except);

void crew_unlist_orphan(struct worker *worker);
