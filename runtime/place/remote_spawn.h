/* Activities at places of other hosts. */
#pragma once

#include "runtime/place/send.h"

enum remote_entry {
    ENTER_PLACE, /* of the sender's claim */
    ENTER_CLAIM, /* an infect, at its home */
    ENTER_HELD,  /* the sender keeps the place alive, so it admits it even when closed */
};

struct destination {
    claim_place place;
    uint64_t claim_id;
    enum remote_entry entry;
};

/* As message_call() and message_send(). */
claim_status remote_call(struct destination to, const struct closure *closure, void *result);
claim_status remote_send(struct destination to, const struct closure *closure);

/* A hop with a flat closure, counted by `parent`. If its place has left, it goes on to `fallback`.
 */
claim_status remote_send_hop(struct scope *parent, struct destination to, claim_place fallback,
                             const struct closure *closure);

/* Hears if an activity could not start, on any thread and before its finish ends. It must not wait.
 */
struct start_observer {
    void (*on_refusal)(struct start_observer *observer, claim_status status, const char *why);
};

/* For a flat closure. Its bytes and the observer stay until the caller has closed `finish`. */
void remote_start(struct scope *finish, struct destination to, const struct closure *closure,
                  struct start_observer *observer);

/* CLAIM_INVALID, with the cause, for a closure that is only a pointer. */
claim_status remote_check(const struct closure *closure);
