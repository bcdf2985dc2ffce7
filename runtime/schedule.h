/* What a worker does when it has nothing of its own to run: steal, wait, sleep, change seats. */
#pragma once

#include "runtime/worker.h"

#include <signal.h>

/* Serve as a spare of the worker's seat, and run activities with this signal mask. Returns when the
 * seat that it ends up at has spares enough. */
void schedule_serve(struct worker *self, const sigset_t *signals);

/* Return once `is_over(arg)` has returned true. Meanwhile this stack runs only activities inside
 * `within` (none if NULL), and other work gets the seat. Whoever ends the wait calls worker_wake().
 */
void schedule_wait(struct worker *self, bool (*is_over)(void *arg), void *arg,
                   const struct scope *within);

/* Give the seat up, as before a call that blocks in the kernel. False if it could not. */
bool schedule_step_aside(struct worker *self);

/* For a thread that will not be one of the seat's spares. */
void schedule_leave_for_good(struct worker *self);

/* Wait for a seat at the worker's place. */
void schedule_take_seat(struct worker *self);

/* Change seats if the worker's place is served by another crew. */
void schedule_check_crew(struct worker *self);

void schedule_heed(struct worker *self);

/* At an activity boundary: leave a seat that is recalled or taken away, and wait for another. */
static inline void schedule_yield(struct worker *self)
{
    if (__builtin_expect(worker_notices(self) & NOTICE_RECALLED, 0))
        schedule_heed(self);
}
