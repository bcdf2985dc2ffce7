/* The store: all arrays of one claim, by families, on host 0. Stores are reused and never freed. */
#pragma once

#include "dist/move/batch.h"

#include <claims/irregular.h>
#include <sys/queue.h>

/* The closure that an array runs after it has moved. */
struct move_notice {
    claim_fn *fn;
    void *pointer; /* the argument, if it has no bytes */
    size_t size;
    bool is_due;
    LIST_ENTRY(move_notice) link;
    alignas(max_align_t) char bytes[CLAIM_MAX_NOTICE_BYTES];
};

/* Every member's layout is its pattern on the family's places, cut by its costs. A family is never
 * empty. */
struct array_family {
    struct array_pattern pattern; /* of its first member; the key in the store's tree */
    struct place_list places;
    struct row_costs *cut_by;       /* NULL for even blocks */
    struct row_costs *stated_costs; /* newer than those, or NULL */
    bool is_cut_anew;               /* in this move */
    struct array *members;
    LIST_ENTRY(array_family) link;
    struct place_list coming; /* its next places, during a move */
    struct array_family *next_changing;
    bool rebalance_pending; /* one was asked for while a change was open */
};

struct array_store {
    struct change_listener listener;
    struct store_lock lock;
    _Atomic uint64_t claim; /* 0 after the retreat */
    LIST_HEAD(, array_family) families;
    void *tree;                    /* of the same, for tsearch() */
    struct array_family *changing; /* those that have coming places */
    struct array_batch batch;
    LIST_HEAD(, move_notice) due_notices;
    size_t arrays;
    unsigned arrays_made;
};

/* NULL if there is no memory. */
struct array_store *store_create(claim_t claim);

/* End all its arrays, and the store itself. */
void store_destroy(struct array_store *store);

/* Fails if the store is no longer that of `claim`. */
claim_status store_lock(struct array_store *store, claim_t claim);

/* Also empties the batch, and forgets the families' coming places. */
void store_unlock(struct array_store *store);

claim_status store_add(struct array_store *store, const struct array_facts *facts,
                       const struct array_pattern *pattern, claim_array *out);

void store_drop_notice(struct array *array);

/* End a frozen array, which is the only one in the batch. */
void store_remove(struct array_store *store, struct array *array);
