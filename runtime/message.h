/* A message is a closure on its way to a place, and then the scope of all that runs for it there.
 */
#pragma once

#include "runtime/worker.h"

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

struct message {
    struct scope scope;
    struct place *place;
    claim_fn *fn;
    void *arg;
    bool urgent;
    STAILQ_ENTRY(message) link;
    struct place *lender; /* for an infect from another claim */
    LIST_ENTRY(message) loan_link;
};

static inline struct message *message_of(struct scope *scope)
{
    return (struct message *)scope;
}

void message_run(struct worker *self, struct message *message);

/* The place has been entered for these two, and they leave it. Any thread may call them. */

/* Run the closure there as a finish, and copy its bytes to `result` on success. */
claim_status message_call(struct place *place, const struct closure *closure, void *result);

/* Start the closure there, inside the caller's scope. */
claim_status message_send(struct place *place, const struct closure *closure);

/* CLAIM_INVALID, with a sentence about `call`, unless this can be sent. */
claim_status message_check(const char *call, const struct closure *closure);

/* True if the running activity is at `place`, or if one there cannot end before it. */
bool activity_depends_on(const struct worker *self, const struct place *place);
