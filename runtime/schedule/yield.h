/* How a worker in an activity gives up its core slot, and gets one again. */
#pragma once

#include "runtime/schedule/worker.h"

/* Give the slot up, as before a call that blocks in the kernel. False if it could not. */
bool worker_step_aside(struct worker *self);

/* For a thread that will not stay as a spare thread of the slot. */
void worker_leave_for_good(struct worker *self);

/* Wait for a slot at the worker's place. */
void worker_take_slot(struct worker *self);

/* Change slots if the worker's place is served by another scheduler. */
void worker_check_scheduler(struct worker *self);

void worker_obey_notices(struct worker *self);

/* At an activity boundary: leave a slot that is recalled or taken away, and wait for another. */
static inline void worker_yield(struct worker *self)
{
    if (__builtin_expect(worker_notices(self) & NOTICE_RECALLED, 0))
        worker_obey_notices(self);
}

/* The caller has made sure of a spare thread for its slot. `idle`: it has found nothing to run. */
void worker_leave_slot(struct worker *self, bool idle);

/* Obey a recall, an eviction or a region that wants the slot. True if the worker has left it. */
bool worker_leave_if_told(struct worker *self);
