#include "runtime/schedule/yield.h"

#include "runtime/schedule/hooks.h"
#include "runtime/schedule/slot_handover.h"

#include <stddef.h>

void worker_leave_slot(struct worker *self, bool idle)
{
    struct core_slot *slot = self->slot;
    if (schedule_hooks->give_back(slot, self, idle))
        return;
    scheduler_leave(self);
    /* A spare thread that woke for a notice while we held the slot has gone back to sleep. */
    if (atomic_load(&slot->mailbox->notices) != 0)
        core_slot_wake_spare(slot);
}

bool worker_step_aside(struct worker *self)
{
    if (self->slot == NULL || core_slot_ensure_spare(self->slot) != CLAIM_OK)
        return false;
    worker_leave_slot(self, false);
    lease_flush();
    return true;
}

static bool is_in_wrong_scheduler(const struct worker *self)
{
    struct place *place = worker_place(self);
    return place != NULL && scheduler_serving(place) != self->scheduler;
}

bool worker_leave_if_told(struct worker *self)
{
    if (atomic_load(&self->notices) == &always_set) {
        if (!scheduler_confirm_slot(self)) {
            scheduler_leave(self);
            return true;
        }
        if (is_in_wrong_scheduler(self) || scheduler_excludes(self->scheduler, self))
            return worker_step_aside(self);
    }
    return (worker_notices(self) & NOTICE_RECALLED) && !atomic_load(&self->slot->in_team) &&
           core_slot_ensure_spare(self->slot) == CLAIM_OK &&
           schedule_hooks->give_back(self->slot, self, false);
}

/* `left` is the slot that it was told to leave, or NULL. */
static void queue_for_slot(struct worker *self, struct core_slot *left)
{
    atomic_store(&self->state, WORKER_READY);
    scheduler_find_slot(self);
    if (left != NULL)
        schedule_hooks->await_slot(left, self);
    else
        worker_await_release(self);
}

void worker_obey_notices(struct worker *self)
{
    if (self->slot == NULL)
        queue_for_slot(self, NULL); /* it has lent its cores, and not taken them back */
    while (worker_notices(self) & NOTICE_RECALLED) {
        struct core_slot *slot = self->slot;
        if (!worker_leave_if_told(self))
            return;
        queue_for_slot(self, slot);
    }
}

void worker_take_slot(struct worker *self)
{
    queue_for_slot(self, NULL);
    worker_yield(self);
}

void worker_check_scheduler(struct worker *self)
{
    if (is_in_wrong_scheduler(self) && worker_step_aside(self))
        worker_take_slot(self);
}

void worker_leave_for_good(struct worker *self)
{
    /* If no thread can be started for the slot, the next prepare of its core tries again. */
    (void)core_slot_ensure_spare(self->slot);
    worker_leave_slot(self, true);
    lease_flush();
}
