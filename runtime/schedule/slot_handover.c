#include "runtime/schedule/slot_handover.h"

#include "net/link.h"
#include "runtime/observe/observe.h"
#include "runtime/schedule/evicted_worker.h"
#include "runtime/schedule/queues.h"

#include <stddef.h>

static void point_at_slot(struct worker *worker)
{
    atomic_store(&worker->wanted, &worker->scheduler->wanted);
    atomic_store(&worker->notices, scheduler_excludes(worker->scheduler, worker)
                                       ? &always_set
                                       : &worker->slot->mailbox->notices);
}

static void give_slot(struct place_scheduler *scheduler, struct core_slot *slot,
                      struct worker *worker)
{
    scheduler_set_slot_state(scheduler, slot, SLOT_HELD, worker);
    link_worker_starts();
    worker->slot = slot;
    worker->scheduler = scheduler;
    point_at_slot(worker);
}

/* Thieves reach its tasks through its slot again, so its deque is no longer detached. */
static void start_in_slot(struct worker *worker)
{
    detached_deque_remove(worker);
    worker_pin(worker, worker->slot->core);
    worker_release(worker);
}

/* Pass a slot that has no holder to a ready worker, or leave it vacant. Unlocks. */
static void pass_on(struct place_scheduler *scheduler, struct core_slot *slot)
{
    struct worker *next = scheduler->reserved_by == NULL ? STAILQ_FIRST(&scheduler->ready) : NULL;
    if (next != NULL) {
        STAILQ_REMOVE_HEAD(&scheduler->ready, queue_link);
        give_slot(scheduler, slot, next);
    } else {
        scheduler_set_slot_state(scheduler, slot, SLOT_VACANT, NULL);
    }
    scheduler_unlock(scheduler);
    if (next != NULL)
        start_in_slot(next);
    else if (core_slot_has_member(slot))
        scheduler_wake_slot(slot);
}

void scheduler_attach(struct place_scheduler *scheduler, struct core_slot *slot)
{
    pthread_mutex_lock(&scheduler->lock);
    slot->index = atomic_load(&scheduler->slot_count);
    atomic_store(&scheduler->slots[slot->index], slot);
    atomic_store(&scheduler->slot_count, slot->index + 1);
    atomic_store(&slot->scheduler, scheduler);
    observe_core(slot->core, 1);
    pass_on(scheduler, slot);
}

static void remove_slot(struct place_scheduler *scheduler, struct core_slot *slot)
{
    scheduler_set_slot_state(scheduler, slot, SLOT_DETACHED, NULL);
    const unsigned count = atomic_load(&scheduler->slot_count) - 1;
    struct core_slot *last = atomic_load(&scheduler->slots[count]);
    last->index = slot->index;
    atomic_store(&scheduler->slots[last->index], last);
    atomic_store(&scheduler->slot_count, count);
    atomic_store(&slot->scheduler, NULL);
    observe_core(slot->core, -1);
}

void scheduler_detach(struct place_scheduler *scheduler, struct core_slot *slot)
{
    pthread_mutex_lock(&scheduler->lock);
    struct worker *holder = atomic_load(&slot->holder);
    remove_slot(scheduler, slot);
    if (holder != NULL) {
        evicted_worker_add(holder);
        /* If the worker pushes a task that we miss below, this makes it list its deque itself. */
        atomic_store(&holder->wanted, &always_set);
        atomic_store(&holder->notices, &always_set);
    }
    scheduler_unlock(scheduler);
    if (holder != NULL) {
        deque_demand_fences(&holder->deque);
        detached_deque_add(holder);
    }
}

bool scheduler_detach_if_held(struct place_scheduler *scheduler, struct core_slot *slot,
                              struct worker *holder)
{
    pthread_mutex_lock(&scheduler->lock);
    const bool held = atomic_load(&slot->scheduler) == scheduler &&
                      atomic_load(&slot->holder) == holder && scheduler->reserved_by == NULL;
    if (held)
        remove_slot(scheduler, slot);
    scheduler_unlock(scheduler);
    if (held && holder != NULL) {
        worker_forget_slot(holder);
        detached_deque_add(holder);
    }
    return held;
}

bool scheduler_reserve(struct worker *self)
{
    struct place_scheduler *scheduler = self->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    const bool won = scheduler->reserved_by == NULL && atomic_load(&self->slot->holder) == self;
    if (won)
        scheduler->reserved_by = self;
    if (won && scheduler->vacant_count + 1 < atomic_load(&scheduler->slot_count))
        scheduler_alert_holders(scheduler, self);
    scheduler_unlock(scheduler);
    return won;
}

void scheduler_unreserve(struct place_scheduler *scheduler, const struct worker *reserved_by)
{
    if (reserved_by == NULL || scheduler->reserved_by != reserved_by)
        return;
    pthread_mutex_lock(&scheduler->lock);
    if (scheduler->reserved_by == reserved_by)
        scheduler->reserved_by = NULL;
    while (scheduler->reserved_by == NULL && scheduler->vacant_count > 0 &&
           !STAILQ_EMPTY(&scheduler->ready)) {
        pass_on(scheduler, LIST_FIRST(&scheduler->vacant));
        pthread_mutex_lock(&scheduler->lock);
    }
    scheduler_unlock(scheduler);
    for (unsigned i = atomic_load(&scheduler->slot_count); i-- > 0;)
        if (core_slot_has_member(atomic_load(&scheduler->slots[i])))
            scheduler_wake_slot(atomic_load(&scheduler->slots[i]));
    scheduler_recheck(scheduler);
}

bool scheduler_take_waking_slot(struct core_slot *slot, struct worker *self)
{
    struct place_scheduler *scheduler =
        atomic_load(&slot->state) == SLOT_WAKING ? scheduler_lock_named(&slot->scheduler) : NULL;
    if (scheduler == NULL)
        return false;
    const bool waking = atomic_load(&slot->state) == SLOT_WAKING;
    if (waking) {
        give_slot(scheduler, slot, self);
        scheduler_set_searching(scheduler, slot, true);
        atomic_fetch_sub(&slot->spares, 1);
    }
    scheduler_unlock(scheduler);
    if (waking)
        worker_pin(self, slot->core);
    return waking;
}

void scheduler_stop_searching(struct worker *self)
{
    struct place_scheduler *scheduler = self->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    if (atomic_load(&self->slot->holder) == self)
        scheduler_set_searching(scheduler, self->slot, false);
    scheduler_unlock(scheduler);
    scheduler_recheck(scheduler);
}

void scheduler_find_slot(struct worker *worker)
{
    struct place *place = worker_place(worker);
    struct place_scheduler *scheduler = scheduler_lock_for_arrival(place);
    struct core_slot *slot = LIST_FIRST(&scheduler->vacant);
    if (worker->pinned_core != NO_CORE) {
        struct core_slot *own = core_slot_of(worker->pinned_core);
        if (atomic_load(&own->scheduler) == scheduler && atomic_load(&own->state) == SLOT_VACANT)
            slot = own;
    }
    if (scheduler->reserved_by != NULL)
        slot = NULL;
    if (slot != NULL)
        give_slot(scheduler, slot, worker);
    else
        STAILQ_INSERT_TAIL(&scheduler->ready, worker, queue_link);
    scheduler_unlock(scheduler);
    if (slot == NULL) {
        scheduler_notify_for(place, scheduler);
        return;
    }
    const bool has_tasks = !deque_is_empty(&worker->deque);
    start_in_slot(worker);
    if (has_tasks)
        scheduler_notify(scheduler);
}

/* An evicted worker passes its core on by itself. The next holder's wake-up then needs no
 * interrupt, and the core does not halt in between. The ticket is read first, as the core may come
 * back. */
static void release_if_detached(const struct core_slot *slot)
{
    const struct handover seen = handover_read(&slot->mailbox->word);
    if (seen.state == HANDOVER_ARRANGED && atomic_load(&slot->state) == SLOT_DETACHED)
        lease_release_before_commit(slot->core, seen.party);
}

enum next_holder { ANY_HOLDER, ONLY_READY_WORKER, SPARE_THREAD_FIRST };

static bool leave(struct worker *self, enum next_holder next)
{
    struct place_scheduler *scheduler = self->scheduler;
    struct core_slot *slot = self->slot;
    scheduler_unreserve(scheduler, self);
    pthread_mutex_lock(&scheduler->lock);
    if (next == ONLY_READY_WORKER &&
        (STAILQ_EMPTY(&scheduler->ready) || scheduler->reserved_by != NULL)) {
        scheduler_unlock(scheduler);
        return false;
    }
    const bool held = atomic_load(&slot->holder) == self;
    const bool to_spare = held && next == SPARE_THREAD_FIRST && scheduler->reserved_by == NULL;
    if (to_spare) {
        scheduler_set_slot_state(scheduler, slot, SLOT_WAKING, NULL);
        scheduler_unlock(scheduler);
        core_slot_wake_spare(slot);
    } else if (held) {
        pass_on(scheduler, slot);
    } else {
        scheduler_unlock(scheduler);
        release_if_detached(slot);
        evicted_worker_remove(self);
    }
    worker_forget_slot(self);
    detached_deque_add(self);
    scheduler_recheck(scheduler);
    return true;
}

void scheduler_leave(struct worker *self)
{
    leave(self, ANY_HOLDER);
}

void scheduler_leave_to_spare(struct worker *self)
{
    leave(self, SPARE_THREAD_FIRST);
}

bool scheduler_give_way(struct worker *self)
{
    return leave(self, ONLY_READY_WORKER);
}

bool scheduler_confirm_slot(struct worker *self)
{
    pthread_mutex_lock(&self->scheduler->lock);
    const bool held = atomic_load(&self->slot->holder) == self;
    if (held)
        point_at_slot(self);
    scheduler_unlock(self->scheduler);
    return held;
}

/* Under the lock: a detached deque that another scheduler should list. */
static struct worker *find_misplaced_deque(struct place_scheduler *scheduler)
{
    struct worker *owner = NULL;
    TAILQ_FOREACH (owner, &scheduler->detached_deques, detached_link) {
        struct place *place = worker_place(owner);
        if (place == NULL || scheduler_serving(place) != scheduler)
            break;
    }
    return owner;
}

void scheduler_requeue(struct place_scheduler *scheduler)
{
    struct message_queue messages = STAILQ_HEAD_INITIALIZER(messages);
    struct worker_queue ready = STAILQ_HEAD_INITIALIZER(ready);
    pthread_mutex_lock(&scheduler->lock);
    for (struct worker *owner; (owner = find_misplaced_deque(scheduler)) != NULL;) {
        scheduler_unlock(scheduler);
        detached_deque_remove(owner);
        detached_deque_add(owner);
        pthread_mutex_lock(&scheduler->lock);
    }
    STAILQ_CONCAT(&messages, &scheduler->urgent);
    STAILQ_CONCAT(&messages, &scheduler->bulk);
    STAILQ_CONCAT(&ready, &scheduler->ready);
    scheduler_alert_holders(scheduler, NULL);
    scheduler_unlock(scheduler);

    for (struct worker *worker; (worker = STAILQ_FIRST(&ready)) != NULL;) {
        STAILQ_REMOVE_HEAD(&ready, queue_link);
        scheduler_find_slot(worker);
    }
    for (struct message *message; (message = STAILQ_FIRST(&messages)) != NULL;) {
        STAILQ_REMOVE_HEAD(&messages, link);
        scheduler_enqueue(message);
    }
}
