#include "runtime/schedule/slot_handover.h"

#include "net/link.h"
#include "runtime/schedule/evicted_worker.h"
#include "runtime/schedule/queues.h"

#include <stddef.h>

static void point_at_seat(struct worker *worker)
{
    atomic_store(&worker->wanted, &worker->crew->wanted);
    atomic_store(&worker->notices,
                 crew_excludes(worker->crew, worker) ? &always_set : &worker->seat->post->notices);
}

static void seat_worker(struct crew *crew, struct seat *seat, struct worker *worker)
{
    crew_set_seat_state(crew, seat, SEAT_HELD, worker);
    link_worker_seated();
    worker->seat = seat;
    worker->crew = crew;
    point_at_seat(worker);
}

/* Its tasks are in reach through its seat again. */
static void start_seated(struct worker *worker)
{
    crew_unlist_orphan(worker);
    worker_pin(worker, worker->seat->core);
    worker_release(worker);
}

/* Pass a seat that has no holder to a ready worker, or leave it vacant. Unlocks. */
static void pass_on(struct crew *crew, struct seat *seat)
{
    struct worker *next = crew->monopolist == NULL ? STAILQ_FIRST(&crew->ready) : NULL;
    if (next != NULL) {
        STAILQ_REMOVE_HEAD(&crew->ready, queue_link);
        seat_worker(crew, seat, next);
    } else {
        crew_set_seat_state(crew, seat, SEAT_VACANT, NULL);
    }
    crew_unlock(crew);
    if (next != NULL)
        start_seated(next);
    else if (seat_has_member(seat))
        crew_call_seat(seat);
}

void crew_attach(struct crew *crew, struct seat *seat)
{
    pthread_mutex_lock(&crew->lock);
    seat->index = atomic_load(&crew->seat_count);
    atomic_store(&crew->seats[seat->index], seat);
    atomic_store(&crew->seat_count, seat->index + 1);
    atomic_store(&seat->crew, crew);
    pass_on(crew, seat);
}

static void remove_seat(struct crew *crew, struct seat *seat)
{
    crew_set_seat_state(crew, seat, SEAT_DETACHED, NULL);
    const unsigned count = atomic_load(&crew->seat_count) - 1;
    struct seat *last = atomic_load(&crew->seats[count]);
    last->index = seat->index;
    atomic_store(&crew->seats[last->index], last);
    atomic_store(&crew->seat_count, count);
    atomic_store(&seat->crew, NULL);
}

void crew_detach(struct crew *crew, struct seat *seat)
{
    pthread_mutex_lock(&crew->lock);
    struct worker *holder = atomic_load(&seat->holder);
    remove_seat(crew, seat);
    if (holder != NULL) {
        stray_add(holder);
        /* It lists itself for any push that we do not see here. */
        atomic_store(&holder->wanted, &always_set);
        atomic_store(&holder->notices, &always_set);
    }
    crew_unlock(crew);
    if (holder != NULL)
        crew_list_orphan(holder);
}

bool crew_surrender(struct crew *crew, struct seat *seat, struct worker *holder)
{
    pthread_mutex_lock(&crew->lock);
    const bool held = atomic_load(&seat->crew) == crew && atomic_load(&seat->holder) == holder &&
                      crew->monopolist == NULL;
    if (held)
        remove_seat(crew, seat);
    crew_unlock(crew);
    if (held && holder != NULL) {
        worker_forget_seat(holder);
        crew_list_orphan(holder);
    }
    return held;
}

bool crew_monopolize(struct worker *self)
{
    struct crew *crew = self->crew;
    pthread_mutex_lock(&crew->lock);
    const bool won = crew->monopolist == NULL && atomic_load(&self->seat->holder) == self;
    if (won)
        crew->monopolist = self;
    if (won && crew->vacant_count + 1 < atomic_load(&crew->seat_count))
        crew_alert_holders(crew, self);
    crew_unlock(crew);
    return won;
}

void crew_end_monopoly(struct crew *crew, const struct worker *monopolist)
{
    if (monopolist == NULL || crew->monopolist != monopolist)
        return;
    pthread_mutex_lock(&crew->lock);
    if (crew->monopolist == monopolist)
        crew->monopolist = NULL;
    while (crew->monopolist == NULL && crew->vacant_count > 0 && !STAILQ_EMPTY(&crew->ready)) {
        pass_on(crew, LIST_FIRST(&crew->vacant));
        pthread_mutex_lock(&crew->lock);
    }
    crew_unlock(crew);
    for (unsigned i = atomic_load(&crew->seat_count); i-- > 0;)
        if (seat_has_member(atomic_load(&crew->seats[i])))
            crew_call_seat(atomic_load(&crew->seats[i]));
    crew_recheck(crew);
}

bool crew_answer(struct seat *seat, struct worker *self)
{
    struct crew *crew =
        atomic_load(&seat->state) == SEAT_CALLED ? crew_lock_named(&seat->crew) : NULL;
    if (crew == NULL)
        return false;
    const bool called = atomic_load(&seat->state) == SEAT_CALLED;
    if (called) {
        seat_worker(crew, seat, self);
        crew_set_searching(crew, seat, true);
        atomic_fetch_sub(&seat->spares, 1);
    }
    crew_unlock(crew);
    if (called)
        worker_pin(self, seat->core);
    return called;
}

void crew_stop_searching(struct worker *self)
{
    struct crew *crew = self->crew;
    pthread_mutex_lock(&crew->lock);
    if (atomic_load(&self->seat->holder) == self)
        crew_set_searching(crew, self->seat, false);
    crew_unlock(crew);
    crew_recheck(crew);
}

void crew_find_seat(struct worker *worker)
{
    struct place *place = worker_place(worker);
    struct crew *crew = crew_lock_for_arrival(place);
    struct seat *seat = LIST_FIRST(&crew->vacant);
    if (worker->pinned_core != NO_CORE) {
        struct seat *own = seat_of_core(worker->pinned_core);
        if (atomic_load(&own->crew) == crew && atomic_load(&own->state) == SEAT_VACANT)
            seat = own;
    }
    if (crew->monopolist != NULL)
        seat = NULL;
    if (seat != NULL)
        seat_worker(crew, seat, worker);
    else
        STAILQ_INSERT_TAIL(&crew->ready, worker, queue_link);
    crew_unlock(crew);
    if (seat == NULL) {
        crew_advertise_for(place, crew);
        return;
    }
    const bool has_tasks = !deque_is_empty(&worker->deque);
    start_seated(worker);
    if (has_tasks)
        crew_advertise(crew);
}

static bool leave(struct worker *self, bool only_to_ready)
{
    struct crew *crew = self->crew;
    struct seat *seat = self->seat;
    crew_end_monopoly(crew, self);
    pthread_mutex_lock(&crew->lock);
    if (only_to_ready && (STAILQ_EMPTY(&crew->ready) || crew->monopolist != NULL)) {
        crew_unlock(crew);
        return false;
    }
    if (atomic_load(&seat->holder) == self) {
        pass_on(crew, seat);
    } else {
        crew_unlock(crew);
        stray_remove(self);
    }
    worker_forget_seat(self);
    crew_list_orphan(self);
    crew_recheck(crew);
    return true;
}

void crew_leave(struct worker *self)
{
    leave(self, false);
}

bool crew_give_way(struct worker *self)
{
    return leave(self, true);
}

bool crew_confirm_seat(struct worker *self)
{
    pthread_mutex_lock(&self->crew->lock);
    const bool held = atomic_load(&self->seat->holder) == self;
    if (held)
        point_at_seat(self);
    crew_unlock(self->crew);
    return held;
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
