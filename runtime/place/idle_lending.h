/* Relief for a background claim that is paused on this host.
 *
 * In one process, whoever waits for a paused claim lends it cores. But a caller has none to lend on
 * a host where it has no place, and the claim that holds that host may be waiting too. So work that
 * is stuck in a paused claim also runs on the cores of a claim of this process that has been idle
 * for a while, until that one has work again. */
#pragma once

#include "runtime/place/local_claim.h"

/* The group may have become paused. Takes no group's lock. */
void relief_watch(const struct group *group);

/* The place has no seats and is about to be destroyed. Under no lock. */
void relief_recall(const struct place *place);
