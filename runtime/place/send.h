/* Sending closures to places of this host. */
#pragma once

#include "runtime/place/loan.h"
#include "runtime/schedule/message.h"

#include <claims/activity.h>

struct closure {
    claim_fn *fn;
    const void *arg;
    size_t size;
    const claim_serializer *serializer; /* if set, `arg` is an object to copy deeply */
};

static inline struct closure closure_deep(claim_fn *fn, const void *object,
                                          const claim_serializer *serializer)
{
    static const claim_serializer missing; /* which message_check() refuses */
    return (struct closure){fn, object, 0, serializer != NULL ? serializer : &missing};
}

/* A message with its own copy of the closure. It holds an entry to its place until it ends. */
struct closure_message {
    struct message message;
    struct loan loan;            /* from whoever waits for it in another claim */
    bool kept;                   /* its maker frees it, to copy its bytes back */
    struct block_cache *owner;   /* or NULL if it is from malloc() */
    claim_serializer serializer; /* all NULL for a flat closure */
    claim_fn *fn;
    void *object; /* what the serializer has built */
    size_t size;
    _Alignas(max_align_t) unsigned char bytes[];
};

/* Its bytes are left to fill in. NULL, with the cause, if there is no memory. */
struct closure_message *closure_message_create(struct place *place, claim_fn *fn, size_t size,
                                               const claim_serializer *serializer);

/* Make the message a child of `parent`, of which the caller has added a count.
 *
 * A hop is a message that ends with its last activity at its own place: what it sends on is counted
 * by its parent. So a chain of hops holds no memory and keeps no place from leaving. */
void closure_message_adopt(struct closure_message *copy, struct scope *parent, bool hop);

/* The scope that counts what the running activity sends; NULL, with the cause, if it has none. */
struct scope *message_parent(const struct worker *self);

/* The same for an activity that runs in `scope`. */
struct scope *message_parent_in(struct scope *scope);

/* A hop with a flat closure, counted by `parent`, for the caller to enqueue with an entry to the
 * place. NULL, with the cause, if there is no memory. */
struct message *message_prepare_hop(struct scope *parent, struct place *place,
                                    const struct closure *closure);

/* Add a count for a message. True if it is one of few, and so urgent. */
bool message_count_in(struct scope *parent);

/* While the message lasts, its claim runs on the lender's cores whenever it is paused. Takes over
 * an entry to the lender. */
void message_borrow(struct closure_message *copy, struct place *lender);

/* These two take over the caller's entry to the place. Any thread may call them. */

/* Run the closure there as a finish, and copy its bytes to `result` on success. */
claim_status message_call(struct place *place, const struct closure *closure, void *result);

/* Start the closure there, inside the caller's scope. */
claim_status message_send(struct place *place, const struct closure *closure);

/* CLAIM_INVALID, with an error message about `call`, unless this can be sent. */
claim_status message_check(const char *call, const struct closure *closure);
