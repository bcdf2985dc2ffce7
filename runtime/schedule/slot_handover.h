/* Passing core slots between workers, and adding them to or taking them from a place. */
#pragma once

#include "runtime/schedule/place_scheduler.h"

/* Both under the local claim's lock. Detaching a slot evicts its holder (evicted_worker.h). */
void scheduler_attach(struct place_scheduler *scheduler, struct core_slot *slot);

void scheduler_detach(struct place_scheduler *scheduler, struct core_slot *slot);

/* Detach the slot if `holder` (NULL for a vacant one) has it. The holder is then without a slot. */
bool scheduler_detach_if_held(struct place_scheduler *scheduler, struct core_slot *slot,
                              struct worker *holder);

/* Keep the other workers off the slots, from their next activity boundary until the reservation is
 * ended or its holder leaves its slot. False if another has it, or the caller has lost its slot. */
bool scheduler_reserve(struct worker *self);

void scheduler_unreserve(struct place_scheduler *scheduler, const struct worker *reserved_by);

/* For a spare thread: take the slot if it is SLOT_WAKING. */
bool scheduler_take_waking_slot(struct core_slot *slot, struct worker *self);

void scheduler_stop_searching(struct worker *self);

/* Give a WORKER_READY worker a slot at its place, now or when one comes free. */
void scheduler_find_slot(struct worker *worker);

/* Give up the slot, whether or not it has been taken away. Tasks stay in reach of thieves. */
void scheduler_leave(struct worker *self);

/* As scheduler_leave(), but a spare thread takes the slot even if workers are ready. */
void scheduler_leave_to_spare(struct worker *self);

/* As scheduler_leave(), but only if a ready worker takes the slot. */
bool scheduler_give_way(struct worker *self);

/* True if the worker still holds its slot. Then its `wanted` and `notices` are reset as well. */
bool scheduler_confirm_slot(struct worker *self);

/* The places that this scheduler serves have changed: send on what belongs elsewhere. */
void scheduler_requeue(struct place_scheduler *scheduler);
