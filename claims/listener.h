/* How data that lives in a claim hears of its changes. Every change is request, prepare, then
 * commit or abort. Changes in which no place arrives, leaves or changes size are not announced,
 * nor are the moves of elastic cores.
 *
 * Listeners live on host 0. Callbacks run on a thread that may be outside the claim, with no lock
 * held, one change at a time. They may wait, infect the claim and start activities at its open
 * places. */
#pragma once

#include "claims/place_list.h"

struct change_listener;

/* Any may be NULL. */
struct listener_calls {
    /* On request: put the coming places in the best order for the data. Home stays first. */
    void (*order)(struct change_listener *listener, struct place_list *coming);
    /* Get ready to live on `coming` alone, and lose nothing if an abort follows. The other places
     * are drained and closed: their memory can be reached, but no activity starts there.
     * A cancel comes before any prepare, and is not announced. */
    claim_status (*prepare)(struct change_listener *listener, const struct place_list *coming);
    /* One of these follows each prepare that succeeded. */
    void (*commit)(struct change_listener *listener, const struct place_list *coming);
    void (*abort)(struct change_listener *listener);
    /* The place is gone, by a commit or a cancel. */
    void (*left)(struct change_listener *listener, claim_place place);
    /* Free everything, the listener too. The claim's handle is already dead. */
    void (*retreat)(struct change_listener *listener);
};

struct change_listener {
    const struct listener_calls *calls;
    struct change_listener *next; /* the claim's own */
};

/* The claim's listener with these calls. If it has none, `create` makes it, under the claim's
 * lock; NULL from it means no memory. It stays until the retreat. */
claim_status listener_attach(claim_t handle, const struct listener_calls *calls,
                             struct change_listener *(*create)(claim_t claim),
                             struct change_listener **out);

/* The places as of the last commit: while a change is open, the old ones. So data made from it is
 * never on a place that a cancel takes away. A listener that makes data between its own prepare
 * and commit must wait, or use `coming`. It already shows `coming` during the commit calls.
 * Free `out->shares`. */
claim_status listener_places(claim_t handle, struct place_list *out);
