/* The store: all arrays of one claim, by families. It is the claim's listener. */
#pragma once

#include "dist/array.h"

/* Every member's layout is its pattern on the family's roll. A family is never empty. */
struct family {
    struct roll roll;
    struct array *members;
    struct family *next;
    struct roll coming;  /* its next roll, during a change */
    bool owes_rebalance; /* one was asked for while a change was open */
};

struct store {
    struct listener listener;
    atomic_bool locked;     /* a flag behind a gate, as it is held across waits */
    _Atomic uint64_t claim; /* 0 after the retreat */
    struct family *families;
    struct array *frozen; /* linked by next_frozen */
    unsigned arrays_made;
};

claim_status store_lock(claim_t claim, struct store **out);
void store_unlock(struct store *store);

/* For the claim's own calls, during which it cannot retreat. */
void store_lock_listener(struct store *store);

/* Put the arrays that have to be frozen on store->frozen, with store_choose(). */
typedef claim_status store_chooser(struct store *store, void *arg);
void store_choose(struct store *store, struct array *array);

/* Return with the store locked and the chosen arrays frozen, or fail with neither. It waits for
 * open parts with the lock released, so `choose` may be called many times. */
claim_status store_seize(claim_t claim, store_chooser *choose, void *arg, struct store **out);

/* Thaw and unlock. */
void store_release(struct store *store);

/* Give a new array its parts and its family, and put it on store->frozen. */
claim_status store_add(struct store *store, struct array *array, const struct pattern *pattern);

/* End a frozen array. */
void store_remove(struct store *store, struct array *array);

/* The listener's part in changes; see rebalance.c. */
void store_order(struct listener *listener, struct roll *coming);
claim_status store_prepare(struct listener *listener, const struct roll *coming);
void store_commit(struct listener *listener, const struct roll *coming);
void store_abort(struct listener *listener);
