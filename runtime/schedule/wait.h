/* What a worker does when it has nothing of its own to run: steal, spin, and at last sleep. */
#pragma once

#include "runtime/schedule/worker.h"

#include <signal.h>

/* Serve as a spare thread of the worker's slot, and run activities with this signal mask. Returns
 * when the slot that it ends up at has enough other spare threads. */
void worker_serve(struct worker *self, const sigset_t *signals);

/* Return once `is_over(arg)` has returned true. Meanwhile this stack runs only activities inside
 * `within` (none if NULL), and other work gets the slot. Whoever ends the wait must call
 * worker_wake(). The wait graph lists it as a wait for `within`, or else for the id `awaited`
 * unless that is 0. */
void worker_wait(struct worker *self, bool (*is_over)(void *arg), void *arg,
                 const struct scope *within, uint64_t awaited);
