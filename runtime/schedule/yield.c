#include "runtime/schedule/yield.h"

#include "runtime/schedule/hooks.h"
#include "runtime/schedule/slot_handover.h"

#include <stddef.h>

void schedule_leave_seat(struct worker *self, bool idle)
{
    struct seat *seat = self->seat;
    if (schedule_hooks->give_back(seat, self, idle))
        return;
    crew_leave(self);
    /* A spare that woke for a notice while we held the seat has gone back to sleep. */
    if (atomic_load(&seat->post->notices) != 0)
        seat_ring(seat);
}

bool schedule_step_aside(struct worker *self)
{
    if (self->seat == NULL || seat_ensure_spare(self->seat) != CLAIM_OK)
        return false;
    schedule_leave_seat(self, false);
    lease_flush();
    return true;
}

static bool is_in_wrong_crew(const struct worker *self)
{
    struct place *place = worker_place(self);
    return place != NULL && crew_of(place) != self->crew;
}

bool schedule_leave_if_told(struct worker *self)
{
    if (atomic_load(&self->notices) == &always_set) {
        if (!crew_confirm_seat(self)) {
            crew_leave(self);
            return true;
        }
        if (is_in_wrong_crew(self) || crew_excludes(self->crew, self))
            return schedule_step_aside(self);
    }
    return (worker_notices(self) & NOTICE_RECALLED) && !atomic_load(&self->seat->in_team) &&
           seat_ensure_spare(self->seat) == CLAIM_OK &&
           schedule_hooks->give_back(self->seat, self, false);
}

/* `left` is the seat that it was told to leave, or NULL. */
static void queue_for_seat(struct worker *self, struct seat *left)
{
    atomic_store(&self->state, WORKER_READY);
    crew_find_seat(self);
    if (left != NULL)
        schedule_hooks->await_seat(left, self);
    else
        worker_await_release(self);
}

void schedule_heed(struct worker *self)
{
    if (self->seat == NULL)
        queue_for_seat(self, NULL); /* it has lent its cores, and not taken them back */
    while (worker_notices(self) & NOTICE_RECALLED) {
        struct seat *seat = self->seat;
        if (!schedule_leave_if_told(self))
            return;
        queue_for_seat(self, seat);
    }
}

void schedule_take_seat(struct worker *self)
{
    queue_for_seat(self, NULL);
    schedule_yield(self);
}

void schedule_check_crew(struct worker *self)
{
    if (is_in_wrong_crew(self) && schedule_step_aside(self))
        schedule_take_seat(self);
}

void schedule_leave_for_good(struct worker *self)
{
    /* If no thread can be started for the seat, the next prepare of its core tries again. */
    (void)seat_ensure_spare(self->seat);
    schedule_leave_seat(self, true);
    lease_flush();
}
