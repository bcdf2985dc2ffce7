/* Batches: how host 0 takes some arrays through the steps of a move, or to their end, on every host
 * that has a record of one. The caller has locked the arrays' store. */
#pragma once

#include "dist/storage/array.h"

/* A status that Claims has no other use for. It means that waiting may help. */
#define STILL_PINNED CLAIM_FAILED

enum batch_step {
    STEP_FREEZE_TO_END,   /* STILL_PINNED if a long pin remains */
    STEP_FREEZE_TO_MOVE,  /* likewise, or CLAIM_BUSY if there is a hold */
    STEP_FREEZE_FOR_GOOD, /* ignores open parts; for a claim that has no activities left */
    STEP_COMMIT,
    STEP_ABORT,
    STEP_EXCHANGE,
    STEP_THAW,
    STEP_THAW_OR_FORGET, /* a host that has no place of an array any more ends its record */
    STEP_END,            /* on all hosts but 0 */
};

/* The closure that the hosts get. */
struct batch_message {
    enum batch_step step;
    int64_t wait_ns; /* only for a wait for long pins */
    size_t count;
    uint64_t ids[]; /* of the arrays */
};

struct array_batch {
    struct batch_message *message;
    size_t capacity;
};

static inline size_t batch_message_size(size_t arrays)
{
    return sizeof(struct batch_message) + arrays * sizeof(uint64_t);
}

/* Make room ahead of time, so that ending an array or finishing a move needs no memory. */
claim_status batch_reserve(struct array_batch *batch, size_t arrays);
void batch_add(struct array_batch *batch, const struct array *array);
void batch_clear(struct array_batch *batch);
size_t batch_count(const struct array_batch *batch);
struct array *batch_nth(const struct array_batch *batch, size_t index);

struct batch_hosts {
    unsigned count;
    unsigned hosts[MOST_HOSTS];
};

/* Host 0, and the hosts that have a record of one of the arrays. */
void batch_list_hosts(const struct array_batch *batch, struct batch_hosts *list);

/* Only STEP_FREEZE_TO_END and STEP_FREEZE_TO_MOVE can fail. */
claim_status batch_take(const struct array_batch *batch, enum batch_step step);

/* Give the records of one array their coming placement. After a failure, take STEP_ABORT. */
claim_status batch_allocate_one(const struct array_batch *batch, const struct array *array,
                                const struct array_layout *layout);

/* The same for all that have none yet, with even blocks. */
claim_status batch_allocate(const struct array_batch *batch, const struct place_list *places);
