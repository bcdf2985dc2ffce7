/* Roundups: how host 0 takes some arrays through the steps of a move, or to their end, on every
 * host that has a record of one. All calls are for the holder of the store's lock. */
#pragma once

#include "dist/storage/array.h"

/* The closure that the hosts get. */
struct summons {
    unsigned step;
    size_t count;
    claim_array arrays[];
};

struct roundup {
    struct summons *summons;
    size_t capacity;
};

enum step {
    STEP_FREEZE, /* CLAIM_BUSY if a long pin remains */
    STEP_FREEZE_FOR_GOOD,
    STEP_COMMIT,
    STEP_ABORT,
    STEP_EXCHANGE,
    STEP_THAW,
    STEP_THAW_OR_LEAVE, /* a host that has no place of an array any more forgets it */
    STEP_END,           /* on all hosts but 0 */
};

/* Make room ahead of time, so that ending an array or finishing a move needs no memory. */
claim_status roundup_reserve(struct roundup *roundup, size_t arrays);
void roundup_add(struct roundup *roundup, const struct array *array);
void roundup_clear(struct roundup *roundup);
size_t roundup_count(const struct roundup *roundup);
struct array *roundup_nth(const struct roundup *roundup, size_t index);

/* Host 0, and those that have a record of one of the arrays. */
struct holders {
    unsigned count;
    unsigned hosts[MOST_HOSTS];
};
void roundup_list_holders(const struct roundup *roundup, struct holders *list);

/* Only STEP_FREEZE can fail. */
claim_status roundup_take(const struct roundup *roundup, enum step step);

/* Give every record its coming placement. After a failure, take STEP_ABORT. */
claim_status roundup_allocate(const struct roundup *roundup, const struct place_list *roll);

/* See that the hosts of the array's places in `layout` have a record of it. */
claim_status roundup_introduce(struct array *array, const struct layout *layout);
claim_status roundup_introduce_to(struct array *array, unsigned host);
