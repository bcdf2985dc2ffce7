/* Vigils: how a move, or the end of an array, waits for long pins with the store unlocked. */
#pragma once

#include "dist/move/batch.h"

/* All zeroes at first. It lasts over all attempts to freeze the arrays. */
struct vigil {
    struct watch *watch;
    struct wait_record stall;
    int64_t patience_ns; /* until the next look for a deadlock */
    bool deadlocked;
};

/* After a failed freeze, under the store's lock. CLAIM_BUSY if waiting cannot help. */
claim_status vigil_prepare(struct vigil *vigil, const struct roundup *roundup);

/* Return when another attempt is due. */
claim_status vigil_keep(struct vigil *vigil);

void vigil_finish(struct vigil *vigil);
