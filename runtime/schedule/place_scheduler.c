#include "runtime/schedule/place_scheduler.h"

#include "base/lock.h"
#include "runtime/schedule/hooks.h"

void crew_init(struct crew *crew, struct place *place, struct seat *_Atomic *seats)
{
    *crew = (struct crew){.place = place, .server = place, .seats = seats};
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

struct crew *crew_of(struct place *place)
{
    for (struct place *server; (server = atomic_load(&crew_in(place)->server)) != place;)
        place = server;
    return crew_in(place);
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
        crew == crew_in(place) || atomic_load(&crew_in(place)->owner) == atomic_load(&crew->owner);
    return crew;
}

void crew_set_searching(struct crew *crew, struct seat *seat, bool searching)
{
    crew->searching_count -= atomic_load(&seat->searching);
    crew->searching_count += searching;
    atomic_store_explicit(&seat->searching, searching, memory_order_relaxed);
}

void crew_set_seat_state(struct crew *crew, struct seat *seat, enum seat_state state,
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
    crew_set_searching(crew, seat, state == SEAT_CALLED);
    atomic_store(&seat->holder, holder);
    atomic_store(&seat->state, state);
}

void crew_alert_holders(const struct crew *crew, const struct worker *except)
{
    for (unsigned i = 0; i < atomic_load(&crew->seat_count); i++) {
        struct worker *holder = atomic_load(&atomic_load(&crew->seats[i])->holder);
        if (holder != NULL && holder != except)
            atomic_store(&holder->notices, &always_set);
    }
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
        crew_set_seat_state(crew, seat, SEAT_CALLED, NULL);
    if (hungry)
        crew->sated = false;
    crew_unlock(crew);
    if (seat != NULL)
        seat_ring(seat);
    if (hungry)
        schedule_hooks->want_more(crew->place);
}

void crew_call_seat(struct seat *seat)
{
    struct crew *crew = crew_lock_named(&seat->crew);
    if (crew == NULL)
        return;
    const bool vacant = atomic_load(&seat->state) == SEAT_VACANT && crew->monopolist == NULL;
    if (vacant)
        crew_set_seat_state(crew, seat, SEAT_CALLED, NULL);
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

void crew_advertise_for(struct place *place, struct crew *crew)
{
    crew_advertise(crew);
    if (crew != crew_in(place))
        crew_advertise(crew_in(place));
}
