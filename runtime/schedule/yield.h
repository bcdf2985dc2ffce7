/* How a worker in an activity gives up its core slot, and gets one again. */
#pragma once

#include "runtime/schedule/worker.h"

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

/* The caller has made sure of a spare thread for its slot. `idle`: it has found nothing to run. */
void schedule_leave_seat(struct worker *self, bool idle);

/* Obey a recall, an eviction or a region that wants the slot. True if the worker has left it. */
bool schedule_leave_if_told(struct worker *self);
