/* An elastic claim may be offered any core of its tiles, and a thread must wake to take the offer.
 * A tile may have hundreds of cores that the claim never gets. So only a few have a spare thread
 * from the start, and one thread waits for the first offer of each of the others. */
#pragma once

#include "os-shim/machine.h"

/* Make sure that an offer of any usable core of the tile wakes a thread. */
claim_status elastic_prepare_tile(const struct machine *machine, unsigned tile);

/* The same where a background claim has no place, and is offered cores only while it is paused. */
claim_status elastic_prepare_other_tile(const struct machine *machine, unsigned tile);
