/* What a worker does when it has nothing of its own to run: steal, wait, sleep, change seats. */
#pragma once

#include "runtime/schedule/worker.h"

#include <signal.h>

/* Serve as a spare of the worker's seat, and run activities with this signal mask. Returns when the
 * seat that it ends up at has spares enough. */
void schedule_serve(struct worker *self, const sigset_t *signals);

/* Return once `is_over(arg)` has returned true. Meanwhile this stack runs only activities inside
 * `within` (none if NULL), and other work gets the seat. Whoever ends the wait calls worker_wake().
 */
void schedule_wait(struct worker *self, bool (*is_over)(void *arg), void *arg,
                   const struct scope *within);
