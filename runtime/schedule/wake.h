/* Ending the wait of a suspended worker. */
#pragma once

#include "runtime/schedule/worker.h"

void worker_make_ready(struct worker *worker);

/* Call after a sequentially consistent write of what the worker waits for. */
static inline void worker_wake(struct worker *worker)
{
    if (atomic_load(&worker->state) == WORKER_SUSPENDED)
        worker_make_ready(worker);
}

/* Give up a count. The scope may be gone on return. */
void scope_leave(struct scope *scope);
