/* A scope counts activities that its opener cannot see: those stolen, and those sent away.
 *
 * A finish is a scope with a waiter. A message or a team member is a scope without one: it counts
 * what runs for it at one place, and holds a single count of its parent. So places share a count
 * only for what passes between them, and a task that its spawner pops touches none.
 *
 * Only a thread that runs inside a scope, or a thief under that thread's deque lock, adds a count;
 * so once the opener has drained its deque, zero is final. */
#pragma once

#include "runtime/schedule/deque.h"

struct failure;

struct scope {
    _Atomic uint32_t pending;
    uint32_t mark; /* the waiter's deque bottom when it opened */
    struct scope *parent;
    struct failure *_Atomic failure; /* the first */
    const void *token;               /* the user's claim_scope, until claim_finish_end() */
    struct worker *waiter;
    struct scope *inner; /* the waiter's next finish, kept for reuse */
    union {
        /* Without a waiter: runs when the count reaches zero, and may free the scope. Without a
         * parent either, it must take the failure. */
        void (*ended)(struct scope *scope);
        const void *call; /* with one: the typed spawn that runs in this finish, or NULL */
    };
    const struct local_claim *team; /* set if this is the finish of a team of that local claim */
};

_Static_assert(sizeof(struct scope) == CACHE_LINE, "finishes are allocated a line each");

/* Above every finish. Nobody waits for it, so its failures go to standard error. */
extern struct scope root_scope;

static inline void scope_add(struct scope *scope, uint32_t count)
{
    /* Relaxed: whatever hands the activity over also publishes this. */
    atomic_fetch_add_explicit(&scope->pending, count, memory_order_relaxed);
}

/* For a thread that holds no count. */
bool scope_add_unless_ended(struct scope *scope);

/* `ancestor` is only compared, and may also be the address of a typed spawn. */
bool scope_is_within(const struct scope *scope, const struct scope *ancestor);

void scope_fail(struct scope *scope, claim_status status, const char *why);

/* Clear the scope's failure and return its status, with its message in claim_error(). */
claim_status scope_take_failure(struct scope *scope);

/* Overwrites both only if the scope has a failure. The text lasts until that is taken. */
void scope_peek_failure(const struct scope *scope, claim_status *status, const char **why);

/* Move the failure of a scope that has one to its parent, unless that has one already. */
void scope_pass_failure(struct scope *scope);
