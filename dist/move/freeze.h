/* Freezing arrays for a move or a destroy, which may mean waiting for their long pins. */
#pragma once

#include "dist/move/store.h"

/* Put the arrays that have to be frozen in the store's batch. */
typedef claim_status store_chooser(struct array_store *store, void *arg);

/* Return with the store of `claim` locked and the chosen arrays frozen, or fail with neither. It
 * waits for long pins with the store unlocked, so `choose` may be called many times.
 * `step` is STEP_FREEZE_TO_MOVE or STEP_FREEZE_TO_END.
 * CLAIM_BUSY if whoever has such a pin is waiting for the caller, or if a hold prevents a move. */
claim_status store_freeze(struct array_store *store, claim_t claim, enum batch_step step,
                          store_chooser *choose, void *arg);
