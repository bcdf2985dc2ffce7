/* What waits at a crew for a seat: messages, and the tasks of workers that have none. */
#include "runtime/crew_lock.h"
#include "runtime/message.h"
#include "runtime/place.h"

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

/* Under the lock: an orphan that another crew should list. */
static struct worker *misplaced_orphan(struct crew *crew)
{
    struct worker *orphan = NULL;
    TAILQ_FOREACH (orphan, &crew->orphans, orphan_link) {
        struct place *place = worker_place(orphan);
        if (place == NULL || crew_of(place) != crew)
            break;
    }
    return orphan;
}

void crew_resort(struct crew *crew)
{
    struct message_queue messages = STAILQ_HEAD_INITIALIZER(messages);
    struct worker_queue ready = STAILQ_HEAD_INITIALIZER(ready);
    pthread_mutex_lock(&crew->lock);
    for (struct worker *orphan; (orphan = misplaced_orphan(crew)) != NULL;) {
        crew_unlock(crew);
        crew_unlist_orphan(orphan);
        crew_list_orphan(orphan);
        pthread_mutex_lock(&crew->lock);
    }
    STAILQ_CONCAT(&messages, &crew->urgent);
    STAILQ_CONCAT(&messages, &crew->bulk);
    STAILQ_CONCAT(&ready, &crew->ready);
    crew_alert_holders(crew, NULL);
    crew_unlock(crew);

    for (struct worker *worker; (worker = STAILQ_FIRST(&ready)) != NULL;) {
        STAILQ_REMOVE_HEAD(&ready, queue_link);
        crew_find_seat(worker);
    }
    for (struct message *message; (message = STAILQ_FIRST(&messages)) != NULL;) {
        STAILQ_REMOVE_HEAD(&messages, link);
        crew_post(message);
    }
}
