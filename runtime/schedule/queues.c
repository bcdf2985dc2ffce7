#include "runtime/schedule/queues.h"

void crew_unlist_orphan(struct worker *worker)
{
    struct crew *crew = crew_lock_named(&worker->orphaned_in);
    if (crew == NULL)
        return;
    TAILQ_REMOVE(&crew->orphans, worker, orphan_link);
    atomic_store(&worker->orphaned_in, NULL);
    crew_unlock(crew);
}

void crew_list_orphan(struct worker *worker)
{
    for (; !deque_is_empty(&worker->deque); crew_unlist_orphan(worker)) {
        struct place *place = worker_place(worker);
        if (place == NULL)
            return;
        struct crew *crew = crew_lock_of(place);
        struct crew *listing = NULL;
        if (atomic_compare_exchange_strong(&worker->orphaned_in, &listing, crew))
            TAILQ_INSERT_HEAD(&crew->orphans, worker, orphan_link);
        crew_unlock(crew);
        if (listing == NULL || listing == crew) {
            crew_advertise_for(place, crew);
            return;
        }
    }
}

struct worker *crew_first_orphan(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    struct worker *orphan = NULL;
    while ((orphan = TAILQ_FIRST(&crew->orphans)) != NULL && deque_is_empty(&orphan->deque)) {
        TAILQ_REMOVE(&crew->orphans, orphan, orphan_link);
        atomic_store(&orphan->orphaned_in, NULL);
    }
    crew_unlock(crew);
    return orphan;
}

void crew_post(struct message *message)
{
    struct place *place = message->place; /* the message may be gone after the unlock */
    struct crew *crew = crew_lock_for_arrival(place);
    struct message_queue *queue = message->urgent ? &crew->urgent : &crew->bulk;
    STAILQ_INSERT_TAIL(queue, message, link);
    crew_unlock(crew);
    crew_advertise_for(place, crew);
}

struct message *crew_take_message(struct crew *crew, const struct place *place,
                                  const struct scope *within)
{
    pthread_mutex_lock(&crew->lock);
    struct message_queue *queue = STAILQ_EMPTY(&crew->urgent) ? &crew->bulk : &crew->urgent;
    struct message *message = STAILQ_FIRST(queue);
    if (message != NULL && ((place != NULL && message->place != place) ||
                            (within != NULL && !scope_is_within(&message->scope, within))))
        message = NULL;
    if (message != NULL)
        STAILQ_REMOVE_HEAD(queue, link);
    crew_unlock(crew);
    return message;
}
