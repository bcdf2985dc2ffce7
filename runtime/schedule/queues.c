#include "runtime/schedule/queues.h"

/* After this many urgent messages in a row, a bulk one goes first. */
enum { LONGEST_URGENT_STREAK = 16 };

void detached_deque_remove(struct worker *worker)
{
    struct place_scheduler *scheduler = scheduler_lock_named(&worker->detached_in);
    if (scheduler == NULL)
        return;
    TAILQ_REMOVE(&scheduler->detached_deques, worker, detached_link);
    atomic_store(&worker->detached_in, NULL);
    scheduler_unlock(scheduler);
}

void detached_deque_add(struct worker *worker)
{
    for (; !deque_is_empty(&worker->deque); detached_deque_remove(worker)) {
        struct place *place = worker_place(worker);
        if (place == NULL)
            return;
        struct place_scheduler *scheduler = scheduler_lock_serving(place);
        struct place_scheduler *listing = NULL;
        if (atomic_compare_exchange_strong(&worker->detached_in, &listing, scheduler))
            TAILQ_INSERT_HEAD(&scheduler->detached_deques, worker, detached_link);
        scheduler_unlock(scheduler);
        if (listing == NULL || listing == scheduler) {
            scheduler_notify_for(place, scheduler);
            return;
        }
    }
}

struct worker *detached_deque_first(struct place_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    struct worker *owner = NULL;
    while ((owner = TAILQ_FIRST(&scheduler->detached_deques)) != NULL &&
           deque_is_empty(&owner->deque)) {
        TAILQ_REMOVE(&scheduler->detached_deques, owner, detached_link);
        atomic_store(&owner->detached_in, NULL);
    }
    scheduler_unlock(scheduler);
    return owner;
}

void scheduler_enqueue(struct message *message)
{
    struct place *place = message->place; /* the message may be gone after the unlock */
    struct place_scheduler *scheduler = scheduler_lock_for_arrival(place);
    struct message_queue *queue = message->urgent ? &scheduler->urgent : &scheduler->bulk;
    STAILQ_INSERT_TAIL(queue, message, link);
    scheduler_unlock(scheduler);
    scheduler_notify_for(place, scheduler);
}

struct message *scheduler_take_message(struct place_scheduler *scheduler, const struct place *place,
                                       const struct scope *within)
{
    pthread_mutex_lock(&scheduler->lock);
    const bool bulk =
        STAILQ_EMPTY(&scheduler->urgent) || (scheduler->urgent_streak >= LONGEST_URGENT_STREAK &&
                                             place == NULL && !STAILQ_EMPTY(&scheduler->bulk));
    struct message_queue *queue = bulk ? &scheduler->bulk : &scheduler->urgent;
    struct message *message = STAILQ_FIRST(queue);
    if (message != NULL && ((place != NULL && message->place != place) ||
                            (within != NULL && !scope_is_within(&message->scope, within))))
        message = NULL;
    if (message != NULL) {
        STAILQ_REMOVE_HEAD(queue, link);
        scheduler->urgent_streak = bulk ? 0 : scheduler->urgent_streak + 1;
        if (bulk)
            scheduler->bulk_noticed = 0;
    }
    scheduler_unlock(scheduler);
    return message;
}
