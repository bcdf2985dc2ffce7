/* How data that lives in a claim hears of its changes. Every change is request, prepare, then
 * commit or abort. Changes in which no place arrives, leaves or changes size are not announced,
 * nor are the moves of elastic cores.
 *
 * Listeners live on host 0. Callbacks run on a thread that may be outside the claim, with no lock
 * held, one change at a time. They may wait, infect the claim and start activities at its open
 * places. */
#pragma once

#include "claims/place_list.h"

struct listener;

/* Any may be NULL. */
struct listener_calls {
    /* On request: put the coming places in the best order for the data. Home stays first. */
    void (*order)(struct listener *listener, struct roll *coming);
    /* Get ready to live on `coming` alone, and lose nothing if an abort follows. The other places
     * are drained and closed: their memory can be reached, but no activity starts there.
     * A cancel comes before any prepare, and is not announced. */
    claim_status (*prepare)(struct listener *listener, const struct roll *coming);
    /* One of these follows each prepare that succeeded. */
    void (*commit)(struct listener *listener, const struct roll *coming);
    void (*abort)(struct listener *listener);
    /* The place is gone, by a commit or a cancel. */
    void (*left)(struct listener *listener, claim_place place);
    /* Free everything, the listener too. The claim's handle is already dead. */
    void (*retreat)(struct listener *listener);
};

struct listener {
    const struct listener_calls *calls;
    struct listener *next; /* the claim's own */
};

/* The claim's listener with these calls. If it has none, `create` makes it, under the claim's
 * lock; NULL from it means no memory. It stays until the retreat. */
claim_status listener_attach(claim_t handle, const struct listener_calls *calls,
                             struct listener *(*create)(claim_t claim), struct listener **out);

/* The places as of the last commit: while a change is open, the old ones. So data made from it is
 * never on a place that a cancel takes away. A listener that makes data between its own prepare
 * and commit must wait, or use `coming`. It already shows `coming` during the commit calls.
 * Free `out->shares`. */
claim_status listener_roll(claim_t handle, struct roll *out);
