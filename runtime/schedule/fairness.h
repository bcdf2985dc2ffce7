/* A busy place serves what arrives. At an activity boundary a worker gives its slot to a message, a
 * team member or a ready worker that no other core takes, and queues for a slot itself. What
 * arrives may block, so it never runs on the busy worker's stack. */
#pragma once

#include "runtime/schedule/place_scheduler.h"
#include "runtime/schedule/yield.h"

void worker_consider_arrivals(struct worker *self);

static inline bool worker_has_arrivals(const struct worker *self)
{
    return self->slot != NULL && ((atomic_load(&self->scheduler->queued) & QUEUED_ARRIVALS) ||
                                  core_slot_has_member(self->slot));
}

/* An activity boundary. Every arrival makes the place's deques fenced, so a worker whose deque is
 * split need not look. */
static inline void worker_pass_boundary(struct worker *self)
{
    worker_yield(self);
    if (!deque_is_split(&self->deque) && __builtin_expect(worker_has_arrivals(self), false))
        worker_consider_arrivals(self);
}
