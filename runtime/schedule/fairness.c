#include "runtime/schedule/fairness.h"

#include "os-shim/sleep.h"
#include "runtime/schedule/slot_handover.h"
#include "runtime/schedule/timing.h"

/* Between boundaries that come this fast, the clock would cost more than the activities. */
enum { SKIPPED_BOUNDARIES = 32, MOST_DOUBLINGS = 30 };

static bool is_pressing(const struct worker *self)
{
    return (atomic_load(&self->scheduler->queued) & QUEUED_PRESSING) ||
           core_slot_has_member(self->slot);
}

/* A core of the place that spins for work takes it for less than a change of threads costs. */
static bool is_taken_elsewhere(const struct worker *self, int64_t now)
{
    if (!workers_spin || atomic_load(&self->scheduler->slot_count) == 1)
        return false;
    while (is_pressing(self) && clock_now_ns() - now < AWAITED_WORK_SPIN_NS)
        spin_pause();
    return !is_pressing(self);
}

/* Under the lock. Bulk messages may be many long jobs, and each that starts early holds a thread
 * and its memory. So their wait doubles with each worker that is displaced for every core. */
static bool bulk_is_due(struct place_scheduler *scheduler, int64_t now)
{
    if (STAILQ_EMPTY(&scheduler->bulk))
        return false;
    if (scheduler->bulk_noticed == 0)
        scheduler->bulk_noticed = now;
    const unsigned doublings =
        atomic_load(&scheduler->displaced) / atomic_load(&scheduler->slot_count);
    return now - scheduler->bulk_noticed >=
           (int64_t)TIME_SLICE_NS << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

enum successor { NOBODY, SPARE_THREAD, READY_WORKER };

/* Under the lock. */
static enum successor choose_successor(const struct worker *self, int64_t now)
{
    struct place_scheduler *scheduler = self->scheduler;
    if (atomic_load(&self->slot->holder) != self || scheduler->reserved_by != NULL)
        return NOBODY;
    if (core_slot_has_member(self->slot))
        return SPARE_THREAD;
    if (scheduler->vacant_count + scheduler->searching_count > 0)
        return NOBODY;
    if (!STAILQ_EMPTY(&scheduler->urgent) || bulk_is_due(scheduler, now))
        return SPARE_THREAD;
    return STAILQ_EMPTY(&scheduler->ready) ? NOBODY : READY_WORKER;
}

/* True if the worker was away, and has a slot again. */
static bool give_way(struct worker *self, int64_t now)
{
    struct place_scheduler *scheduler = self->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    const enum successor next = choose_successor(self, now);
    scheduler_unlock(scheduler);
    if (next == NOBODY || core_slot_ensure_spare(self->slot) != CLAIM_OK)
        return false;
    if (next == SPARE_THREAD)
        scheduler_leave_to_spare(self);
    else if (!scheduler_give_way(self))
        return false;
    atomic_fetch_add(&scheduler->displaced, 1);
    self->displaced = true;
    worker_take_slot(self);
    self->displaced = false;
    atomic_fetch_sub(&scheduler->displaced, 1);
    return true;
}

void worker_consider_arrivals(struct worker *self)
{
    if (self->skipped_boundaries > 0) {
        self->skipped_boundaries--;
        return;
    }
    const int64_t now = clock_now_ns();
    const bool pressing = is_pressing(self);
    if (now < (pressing ? self->protected_until : self->slice_end)) {
        if (now - self->last_look < AWAITED_WORK_SPIN_NS)
            self->skipped_boundaries = SKIPPED_BOUNDARIES;
        self->last_look = now;
        return;
    }
    if (pressing && is_taken_elsewhere(self, now))
        return;
    const bool was_away = give_way(self, now);
    /* It keeps the slot for as long as it was away, so that a stream of calls cannot starve it. */
    const int64_t back = was_away ? clock_now_ns() : now;
    self->protected_until = back + (back - now < TIME_SLICE_NS ? back - now : TIME_SLICE_NS);
    self->slice_end = back + TIME_SLICE_NS;
}
