#include "runtime/schedule/place_scheduler.h"

#include "base/lock.h"
#include "runtime/schedule/hooks.h"

void scheduler_init(struct place_scheduler *scheduler, struct place *place,
                    struct core_slot *_Atomic *slots)
{
    *scheduler = (struct place_scheduler){.place = place, .server = place, .slots = slots};
    lock_init(&scheduler->lock);
    STAILQ_INIT(&scheduler->urgent);
    STAILQ_INIT(&scheduler->bulk);
    STAILQ_INIT(&scheduler->ready);
    TAILQ_INIT(&scheduler->detached_deques);
}

static void store_if_changed(_Atomic uint32_t *word, uint32_t value)
{
    if (atomic_load_explicit(word, memory_order_relaxed) != value)
        atomic_store(word, value);
}

/* Wake no more searching workers than there are working ones. So a burst of work doubles the number
 * of awake cores in each round, and a little work keeps only one core searching. */
static bool may_wake(const struct place_scheduler *scheduler)
{
    const unsigned at_work =
        atomic_load(&scheduler->slot_count) - scheduler->vacant_count - scheduler->searching_count;
    return scheduler->vacant_count > 0 && scheduler->reserved_by == NULL &&
           (scheduler->searching_count == 0 || scheduler->searching_count < at_work);
}

static bool needs_core(const struct place_scheduler *scheduler)
{
    return scheduler->gave_core_back && scheduler->vacant_count == 0 &&
           scheduler->searching_count == 0;
}

static uint32_t queued_work(const struct place_scheduler *scheduler)
{
    const struct worker *first = STAILQ_FIRST(&scheduler->ready);
    return (first == NULL ? 0U : QUEUED_WORKERS) |
           (first == NULL || first->displaced ? 0U : QUEUED_PRESSING) |
           (STAILQ_EMPTY(&scheduler->urgent) ? 0U : QUEUED_URGENT | QUEUED_PRESSING) |
           (STAILQ_EMPTY(&scheduler->bulk) ? 0U : QUEUED_BULK) |
           (TAILQ_EMPTY(&scheduler->detached_deques) ? 0U : QUEUED_DEQUES);
}

static void ask_split_deques(struct place_scheduler *scheduler)
{
    atomic_store(&scheduler->has_split_deques, false);
    for (unsigned i = 0; i < atomic_load(&scheduler->slot_count); i++) {
        struct worker *holder = atomic_load(&atomic_load(&scheduler->slots[i])->holder);
        if (holder != NULL)
            deque_ask(&holder->deque);
    }
}

void scheduler_unlock(struct place_scheduler *scheduler)
{
    const bool wanted = may_wake(scheduler) || needs_core(scheduler);
    const uint32_t queued = queued_work(scheduler);
    store_if_changed(&scheduler->wanted, wanted);
    store_if_changed(&scheduler->queued, queued);
    if ((wanted || (queued & QUEUED_ARRIVALS)) && atomic_load(&scheduler->has_split_deques))
        ask_split_deques(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
}

struct place_scheduler *scheduler_lock_named(struct place_scheduler *_Atomic *pointer)
{
    for (struct place_scheduler *scheduler; (scheduler = atomic_load(pointer)) != NULL;
         scheduler_unlock(scheduler)) {
        pthread_mutex_lock(&scheduler->lock);
        if (atomic_load(pointer) == scheduler)
            return scheduler;
    }
    return NULL;
}

struct place_scheduler *scheduler_serving(struct place *place)
{
    for (struct place *server; (server = atomic_load(&scheduler_of(place)->server)) != place;)
        place = server;
    return scheduler_of(place);
}

struct place_scheduler *scheduler_lock_serving(struct place *place)
{
    for (;;) {
        struct place_scheduler *scheduler = scheduler_serving(place);
        pthread_mutex_lock(&scheduler->lock);
        if (scheduler_serving(place) == scheduler)
            return scheduler;
        scheduler_unlock(scheduler);
    }
}

struct place_scheduler *scheduler_lock_for_arrival(struct place *place)
{
    struct place_scheduler *scheduler = scheduler_lock_serving(place);
    scheduler->own_arrivals +=
        scheduler == scheduler_of(place) ||
        atomic_load(&scheduler_of(place)->owner) == atomic_load(&scheduler->owner);
    return scheduler;
}

void scheduler_set_searching(struct place_scheduler *scheduler, struct core_slot *slot,
                             bool searching)
{
    scheduler->searching_count -= atomic_load(&slot->searching);
    scheduler->searching_count += searching;
    atomic_store_explicit(&slot->searching, searching, memory_order_relaxed);
}

void scheduler_set_slot_state(struct place_scheduler *scheduler, struct core_slot *slot,
                              enum core_slot_state state, struct worker *holder)
{
    if (atomic_load(&slot->state) == SLOT_VACANT) {
        LIST_REMOVE(slot, vacant_link);
        scheduler->vacant_count--;
    }
    if (state == SLOT_VACANT) {
        LIST_INSERT_HEAD(&scheduler->vacant, slot, vacant_link);
        scheduler->vacant_count++;
    }
    scheduler_set_searching(scheduler, slot, state == SLOT_WAKING);
    atomic_store(&slot->holder, holder);
    atomic_store(&slot->state, state);
}

void scheduler_alert_holders(const struct place_scheduler *scheduler, const struct worker *except)
{
    for (unsigned i = 0; i < atomic_load(&scheduler->slot_count); i++) {
        struct worker *holder = atomic_load(&atomic_load(&scheduler->slots[i])->holder);
        if (holder != NULL && holder != except)
            atomic_store(&holder->notices, &always_set);
    }
}

unsigned scheduler_list_cores(const struct place_scheduler *scheduler, unsigned *cores)
{
    const unsigned count = atomic_load(&scheduler->slot_count);
    for (unsigned i = 0; i < count; i++)
        cores[i] = atomic_load(&scheduler->slots[i])->core;
    return count;
}

bool scheduler_set_gave_back(struct place_scheduler *scheduler, bool gave_core_back)
{
    pthread_mutex_lock(&scheduler->lock);
    const bool before = scheduler->gave_core_back;
    scheduler->gave_core_back = gave_core_back;
    scheduler_unlock(scheduler);
    return before;
}

void scheduler_wake_one(struct place_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    const bool asks_manager = needs_core(scheduler);
    struct core_slot *slot = may_wake(scheduler) ? LIST_FIRST(&scheduler->vacant) : NULL;
    if (slot != NULL)
        scheduler_set_slot_state(scheduler, slot, SLOT_WAKING, NULL);
    if (asks_manager)
        scheduler->gave_core_back = false;
    scheduler_unlock(scheduler);
    if (slot != NULL)
        core_slot_wake_spare(slot);
    if (asks_manager)
        schedule_hooks->want_more(scheduler->place);
}

void scheduler_wake_slot(struct core_slot *slot)
{
    struct place_scheduler *scheduler = scheduler_lock_named(&slot->scheduler);
    if (scheduler == NULL)
        return;
    const bool vacant = atomic_load(&slot->state) == SLOT_VACANT && scheduler->reserved_by == NULL;
    if (vacant)
        scheduler_set_slot_state(scheduler, slot, SLOT_WAKING, NULL);
    scheduler_unlock(scheduler);
    if (vacant)
        core_slot_wake_spare(slot);
}

bool scheduler_has_work(const struct place_scheduler *scheduler)
{
    if (atomic_load(&scheduler->queued) != 0)
        return true;
    for (unsigned i = atomic_load(&scheduler->slot_count); i-- > 0;) {
        struct worker *holder = atomic_load(&atomic_load(&scheduler->slots[i])->holder);
        if (holder == NULL)
            continue;
        /* A push that has not seen the question may not show yet. */
        if (!deque_has_tasks(&holder->deque) && atomic_load(&holder->deque.floor) == DEQUE_ASKED)
            deque_demand_fences(&holder->deque);
        if (deque_has_tasks(&holder->deque))
            return true;
    }
    return false;
}

void scheduler_recheck(struct place_scheduler *scheduler)
{
    if (atomic_load(&scheduler->wanted) != 0 && scheduler_has_work(scheduler))
        scheduler_wake_one(scheduler);
}

void scheduler_notify_for(struct place *place, struct place_scheduler *scheduler)
{
    scheduler_notify(scheduler);
    if (scheduler != scheduler_of(place))
        scheduler_notify(scheduler_of(place));
}
