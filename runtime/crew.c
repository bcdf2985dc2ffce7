#include "runtime/crew.h"

#include "runtime/crew_lock.h"
#include "runtime/elastic.h"
#include "runtime/hosts/link.h"
#include "runtime/lock.h"
#include "runtime/message.h"
#include "runtime/place.h"

void crew_init(struct crew *crew, struct place *place, struct seat *_Atomic *seats)
{
    *crew = (struct crew){.place = place, .seats = seats};
    lock_init(&crew->lock);
    STAILQ_INIT(&crew->urgent);
    STAILQ_INIT(&crew->bulk);
    STAILQ_INIT(&crew->ready);
    TAILQ_INIT(&crew->orphans);
}

static void store_if_changed(_Atomic uint32_t *word, uint32_t value)
{
    if (atomic_load_explicit(word, memory_order_relaxed) != value)
        atomic_store(word, value);
}

/* As many may search as are at work: a burst wakes the crew in doubling waves, and a trickle keeps
 * one searcher up. */
static bool may_call(const struct crew *crew)
{
    const unsigned at_work =
        atomic_load(&crew->seat_count) - crew->vacant_count - crew->searching_count;
    return crew->vacant_count > 0 && crew->monopolist == NULL &&
           (crew->searching_count == 0 || crew->searching_count < at_work);
}

static bool is_hungry(const struct crew *crew)
{
    return crew->sated && crew->vacant_count == 0 && crew->searching_count == 0;
}

void crew_unlock(struct crew *crew)
{
    store_if_changed(&crew->wanted, may_call(crew) || is_hungry(crew));
    store_if_changed(&crew->news, (STAILQ_EMPTY(&crew->ready) ? 0U : NEWS_READY) |
                                      (STAILQ_EMPTY(&crew->urgent) ? 0U : NEWS_URGENT) |
                                      (STAILQ_EMPTY(&crew->bulk) ? 0U : NEWS_BULK) |
                                      (TAILQ_EMPTY(&crew->orphans) ? 0U : NEWS_ORPHANS));
    pthread_mutex_unlock(&crew->lock);
}

struct crew *crew_lock_named(struct crew *_Atomic *pointer)
{
    for (struct crew *crew; (crew = atomic_load(pointer)) != NULL; crew_unlock(crew)) {
        pthread_mutex_lock(&crew->lock);
        if (atomic_load(pointer) == crew)
            return crew;
    }
    return NULL;
}

struct crew *crew_lock_of(struct place *place)
{
    for (;;) {
        struct crew *crew = crew_of(place);
        pthread_mutex_lock(&crew->lock);
        if (crew_of(place) == crew)
            return crew;
        crew_unlock(crew);
    }
}

struct crew *crew_lock_for_arrival(struct place *place)
{
    struct crew *crew = crew_lock_of(place);
    crew->own_arrivals +=
        crew == &place->crew || atomic_load(&place->group) == atomic_load(&crew->place->group);
    return crew;
}

static void set_searching(struct crew *crew, struct seat *seat, bool searching)
{
    crew->searching_count -= atomic_load(&seat->searching);
    crew->searching_count += searching;
    atomic_store_explicit(&seat->searching, searching, memory_order_relaxed);
}

static void set_state(struct crew *crew, struct seat *seat, enum seat_state state,
                      struct worker *holder)
{
    if (atomic_load(&seat->state) == SEAT_VACANT) {
        LIST_REMOVE(seat, vacant_link);
        crew->vacant_count--;
    }
    if (state == SEAT_VACANT) {
        LIST_INSERT_HEAD(&crew->vacant, seat, vacant_link);
        crew->vacant_count++;
    }
    set_searching(crew, seat, state == SEAT_CALLED);
    atomic_store(&seat->holder, holder);
    atomic_store(&seat->state, state);
}

static void point_at_seat(struct worker *worker)
{
    atomic_store(&worker->wanted, &worker->crew->wanted);
    atomic_store(&worker->notices,
                 crew_excludes(worker->crew, worker) ? &always_set : &worker->seat->post->notices);
}

static void seat_worker(struct crew *crew, struct seat *seat, struct worker *worker)
{
    set_state(crew, seat, SEAT_HELD, worker);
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
        set_state(crew, seat, SEAT_VACANT, NULL);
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
    set_state(crew, seat, SEAT_DETACHED, NULL);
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

void crew_alert_holders(const struct crew *crew, const struct worker *except)
{
    for (unsigned i = 0; i < atomic_load(&crew->seat_count); i++) {
        struct worker *holder = atomic_load(&atomic_load(&crew->seats[i])->holder);
        if (holder != NULL && holder != except)
            atomic_store(&holder->notices, &always_set);
    }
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

unsigned crew_list_cores(const struct crew *crew, unsigned *cores)
{
    const unsigned count = atomic_load(&crew->seat_count);
    for (unsigned i = 0; i < count; i++)
        cores[i] = atomic_load(&crew->seats[i])->core;
    return count;
}

bool crew_set_sated(struct crew *crew, bool sated)
{
    pthread_mutex_lock(&crew->lock);
    const bool was_sated = crew->sated;
    crew->sated = sated;
    crew_unlock(crew);
    return was_sated;
}

void crew_call(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    const bool hungry = is_hungry(crew);
    struct seat *seat = may_call(crew) ? LIST_FIRST(&crew->vacant) : NULL;
    if (seat != NULL)
        set_state(crew, seat, SEAT_CALLED, NULL);
    if (hungry)
        crew->sated = false;
    crew_unlock(crew);
    if (seat != NULL)
        seat_ring(seat);
    if (hungry)
        elastic_want_more(crew->place);
}

void crew_call_seat(struct seat *seat)
{
    struct crew *crew = crew_lock_named(&seat->crew);
    if (crew == NULL)
        return;
    const bool vacant = atomic_load(&seat->state) == SEAT_VACANT && crew->monopolist == NULL;
    if (vacant)
        set_state(crew, seat, SEAT_CALLED, NULL);
    crew_unlock(crew);
    if (vacant)
        seat_ring(seat);
}

bool crew_has_work(const struct crew *crew)
{
    if (atomic_load(&crew->news) != 0)
        return true;
    for (unsigned i = atomic_load(&crew->seat_count); i-- > 0;) {
        const struct worker *holder = atomic_load(&atomic_load(&crew->seats[i])->holder);
        if (holder != NULL && deque_size(&holder->deque) > 0)
            return true;
    }
    return false;
}

void crew_recheck(struct crew *crew)
{
    if (atomic_load(&crew->wanted) != 0 && crew_has_work(crew))
        crew_call(crew);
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
        set_searching(crew, seat, true);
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
        set_searching(crew, self->seat, false);
    crew_unlock(crew);
    crew_recheck(crew);
}

void crew_advertise_for(struct place *place, struct crew *crew)
{
    crew_advertise(crew);
    if (crew != &place->crew)
        crew_advertise(&place->crew);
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
