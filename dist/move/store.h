/* The store: all arrays of one claim, by families. It is the claim's listener, on host 0. */
#pragma once

#include "dist/move/batch.h"

#include <sys/queue.h>

/* Every member's layout is its pattern on the family's roll. A family is never empty. */
struct family {
    struct pattern pattern; /* of its first member; the key in the store's tree */
    struct place_list roll;
    struct array *members;
    LIST_ENTRY(family) link;
    struct place_list coming; /* its next roll, during a change */
    struct family *next_changing;
    bool owes_rebalance; /* one was asked for while a change was open */
};

struct store {
    struct change_listener listener;
    atomic_bool locked;     /* a flag behind a gate, as it is held across waits */
    _Atomic uint64_t claim; /* 0 after the retreat */
    LIST_HEAD(, family) families;
    void *tree;              /* of the same, for tsearch() */
    struct family *changing; /* those with a coming roll */
    struct roundup roundup;
    size_t arrays;
    unsigned arrays_made;
};

claim_status store_lock(claim_t claim, struct store **out);

/* Also forgets the roundup, and the coming rolls. */
void store_unlock(struct store *store);

/* For the claim's own calls, during which it cannot retreat. */
void store_lock_listener(struct store *store);

/* Put the arrays that have to be frozen in the store's roundup. */
typedef claim_status store_chooser(struct store *store, void *arg);

/* Return with the store locked and the chosen arrays frozen, or fail with neither. It waits for
 * open parts with the lock released, so `choose` may be called many times.
 * CLAIM_BUSY if a holder of one of them is waiting for the caller. */
claim_status store_seize(claim_t claim, store_chooser *choose, void *arg, struct store **out);

claim_status store_add(struct store *store, const struct array_facts *facts,
                       const struct pattern *pattern, claim_array *out);

/* End the one array in the roundup. */
void store_remove(struct store *store, struct array *array);

/* The listener's part in changes; see rebalance.c. */
void store_order(struct change_listener *listener, struct place_list *coming);
claim_status store_prepare(struct change_listener *listener, const struct place_list *coming);
void store_commit(struct change_listener *listener, const struct place_list *coming);
void store_abort(struct change_listener *listener);
