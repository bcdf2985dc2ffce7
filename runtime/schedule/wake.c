#include "runtime/schedule/wake.h"

#include "base/sanitizer.h"
#include "runtime/schedule/slot_handover.h"

#include <stddef.h>

void worker_make_ready(struct worker *worker)
{
    uint32_t expected = WORKER_SUSPENDED;
    if (!atomic_compare_exchange_strong(&worker->state, &expected, WORKER_READY))
        return;
    if (worker_place(worker) != NULL) {
        scheduler_find_slot(worker);
        return;
    }
    atomic_fetch_add(&waking_outsiders, 1);
    worker_release(worker);
}

void scope_leave(struct scope *scope)
{
    /* Sequentially consistent: it publishes our writes to the last leaver, and precedes the look at
     * whether the waiter sleeps. Finishes are recycled, never freed, and keep their waiter. */
    while (scope != NULL) {
        note_release(scope);
        if (atomic_fetch_sub(&scope->pending, 1) != 1)
            return;
        if (scope->waiter != NULL) {
            worker_wake(scope->waiter);
            return;
        }
        note_acquire(scope);
        struct scope *parent = scope->parent;
        if (parent != NULL && atomic_load_explicit(&scope->failure, memory_order_relaxed) != NULL)
            scope_pass_failure(scope);
        if (scope->ended != NULL)
            scope->ended(scope);
        scope = parent;
    }
}
