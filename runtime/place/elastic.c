#include "runtime/place/elastic.h"

#include "base/error.h"
#include "os-shim/affinity.h"
#include "os-shim/sleep.h"
#include "runtime/place/idle_lending.h"
#include "runtime/place/loan.h"
#include "runtime/schedule/evicted_worker.h"
#include "runtime/schedule/slot_handover.h"

static pthread_mutex_t listed_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, group) listed;

static void forget_parent(void)
{
    pthread_mutex_init(&listed_lock, NULL);
    LIST_INIT(&listed);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}

static void set_listed(struct group *group, uint64_t id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    pthread_mutex_lock(&listed_lock);
    if (group->listed_lease_id != 0)
        LIST_REMOVE(group, elastic_link);
    group->listed_lease_id = id;
    if (id != 0)
        LIST_INSERT_HEAD(&listed, group, elastic_link);
    pthread_mutex_unlock(&listed_lock);
}

static struct group *find_listed(uint64_t id)
{
    pthread_mutex_lock(&listed_lock);
    struct group *group = NULL;
    LIST_FOREACH (group, &listed, elastic_link)
        if (group->listed_lease_id == id)
            break;
    pthread_mutex_unlock(&listed_lock);
    return group;
}

static bool is_movable(const struct group *group)
{
    return atomic_load(&group->elasticity) != PLAIN && !group->frozen && group->lease != NULL;
}

/* Lock the group that the seat is attached to, if it has one. */
static struct group *lock_group_of(const struct seat *seat, struct crew **crew)
{
    *crew = atomic_load(&seat->crew);
    if (*crew == NULL)
        return NULL;
    struct group *group = atomic_load(&(*crew)->place->group);
    pthread_mutex_lock(&group->lock);
    if (atomic_load(&seat->crew) == *crew && atomic_load(&(*crew)->place->group) == group)
        return group;
    pthread_mutex_unlock(&group->lock);
    return NULL;
}

/* A recall can cross an idle give-back, so the minimum is ours to keep. */
static bool can_spare(const struct group *group, const struct crew *crew, const struct seat *seat)
{
    if (!is_movable(group) || atomic_load(&seat->in_team))
        return false;
    if (atomic_load(&group->elasticity) == BACKGROUND)
        return atomic_load(&group->cores) > 1 || !strays_share(crew);
    return atomic_load(&group->cores) > group->min_cores && atomic_load(&crew->seat_count) > 1;
}

bool elastic_may_recall(struct seat *seat)
{
    struct crew *crew = NULL;
    struct group *group = atomic_load(&seat->in_team) ? NULL : lock_group_of(seat, &crew);
    if (group == NULL)
        return false;
    const bool may = can_spare(group, crew, seat);
    pthread_mutex_unlock(&group->lock);
    return may;
}

/* A core that arrived during a team has its work in the next one. */
static bool has_use_for_cores(const struct group *group, const struct crew *crew,
                              const struct worker *holder)
{
    return atomic_load(&group->runs_elastic_team) || crew_has_work(crew) ||
           (holder != NULL && deque_size(&holder->deque) > 0);
}

/* The crew has surrendered the seat. */
static void let_go(struct group *group, struct crew *crew, const struct seat *seat, bool idle)
{
    group_settle(group);
    relief_watch(group);
    strays_herd();
    pthread_mutex_lock(&group->lease_lock);
    lease_give_back(group->lease, seat->core, idle);
    pthread_mutex_unlock(&group->lease_lock);
    if (idle)
        crew_set_sated(crew, true);
    crew_recheck(crew);
}

bool elastic_give_back(struct seat *seat, struct worker *holder, bool idle)
{
    const uint32_t reasons = NOTICE_RECALLED | (idle ? NOTICE_WANTED : 0);
    struct crew *crew = NULL;
    struct group *group =
        atomic_load(&seat->post->notices) & reasons ? lock_group_of(seat, &crew) : NULL;
    if (group == NULL)
        return false;
    const uint32_t notices = atomic_load(&seat->post->notices) & reasons;
    const bool recalled = notices & NOTICE_RECALLED;
    const bool given = notices != 0 && can_spare(group, crew, seat) &&
                       (recalled || !has_use_for_cores(group, crew, holder)) &&
                       crew_surrender(crew, seat, holder);
    if (given)
        let_go(group, crew, seat, !recalled);
    pthread_mutex_unlock(&group->lock);
    return given;
}

void elastic_lend(struct group *group)
{
    pthread_mutex_lock(&group->lock);
    for (unsigned i = 0; is_movable(group) && i < atomic_load(&group->place_count); i++) {
        struct crew *crew = &atomic_load(&group->places[i])->crew;
        for (unsigned k = atomic_load(&crew->seat_count); k-- > 0;) {
            struct seat *seat = atomic_load(&crew->seats[k]);
            if (!has_use_for_cores(group, crew, NULL) && crew_surrender(crew, seat, NULL))
                let_go(group, crew, seat, true);
        }
    }
    pthread_mutex_unlock(&group->lock);
    lease_flush();
}

static bool accept_offer(struct seat *seat)
{
    struct group *group = find_listed(atomic_load(&seat->post->offered_to));
    if (group == NULL)
        return false;
    pthread_mutex_lock(&group->lock);
    pthread_mutex_lock(&group->lease_lock);
    const bool accepted = is_movable(group) && lease_accept(group->lease, seat->core);
    pthread_mutex_unlock(&group->lease_lock);
    if (accepted) {
        crew_attach(&group_place_of(group, seat->core)->crew, seat);
        group_settle(group);
        crew_call_seat(seat);
    }
    pthread_mutex_unlock(&group->lock);
    return accepted;
}

static bool is_on_offer(const struct seat *seat)
{
    return atomic_load(&seat->post->notices) & NOTICE_OFFERED;
}

bool elastic_attend(struct seat *seat)
{
    if (is_on_offer(seat))
        return accept_offer(seat);
    return atomic_load(&seat->state) == SEAT_VACANT && elastic_give_back(seat, NULL, true);
}

/* Whoever offers or releases does so first, and then clears the word that we have set. */
static void pause_at(struct seat *seat, struct worker *self)
{
    _Atomic uint32_t *paused = &seat->post->paused;
    atomic_store(&self->paused_on, paused);
    while (atomic_load(&self->state) != WORKER_AWAKE) {
        atomic_store(paused, 1);
        if (is_on_offer(seat) && accept_offer(seat))
            continue;
        lease_flush();
        if (atomic_load(&self->state) != WORKER_AWAKE)
            sleep_on(paused, 1, SLEEP_FOREVER, WORD_SHARED);
    }
    atomic_store(&self->paused_on, NULL);
    atomic_store(paused, 0);
    /* We may have been woken in a spare's stead. */
    if (is_on_offer(seat))
        seat_ring(seat);
}

void elastic_await_seat(struct seat *seat, struct worker *self)
{
    if (atomic_load(&self->state) != WORKER_AWAKE &&
        !atomic_exchange(&seat->has_paused_worker, true)) {
        pause_at(seat, self);
        atomic_store(&seat->has_paused_worker, false);
    }
    worker_await_release(self);
}

void elastic_want_more(struct place *place)
{
    struct group *group = atomic_load(&place->group);
    pthread_mutex_lock(&group->lease_lock);
    if (is_movable(group))
        lease_want_more(group->lease, place->tile);
    else
        group->hunger_missed = true;
    pthread_mutex_unlock(&group->lease_lock);
}

void elastic_freeze(struct group *group)
{
    pthread_mutex_lock(&group->lease_lock);
    group->frozen = true;
    pthread_mutex_unlock(&group->lease_lock);
}

bool elastic_is_settled(struct group *group, const claim_constraint *want, bool sticky)
{
    /* Only elastic_want_more() uses a lease without the group's lock. */
    const bool elastic = atomic_load(&group->elasticity) != PLAIN;
    if (elastic)
        pthread_mutex_lock(&group->lease_lock);
    const bool settled = lease_is_settled(group->lease, want, sticky);
    if (elastic)
        pthread_mutex_unlock(&group->lease_lock);
    return settled;
}

/* Wake the spares that put a notice aside. */
static void revisit_notices(const struct group *group, const struct place *place)
{
    const struct machine_tile *tile = &group->machine->tiles[place->tile];
    for (unsigned i = 0; i < tile->core_count; i++) {
        struct seat *seat = seat_of_core(tile->cores[i]);
        if (atomic_load(&seat->post->notices) != 0 && atomic_load(&seat->state) != SEAT_HELD)
            seat_ring(seat);
    }
}

void elastic_thaw(struct group *group)
{
    pthread_mutex_lock(&group->lease_lock);
    group->frozen = false;
    const bool hunger_missed = group->hunger_missed;
    group->hunger_missed = false;
    pthread_mutex_unlock(&group->lease_lock);
    if (atomic_load(&group->elasticity) == PLAIN)
        return;

    set_listed(group, lease_id(group->lease));
    relief_watch(group);
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++) {
        struct place *place = atomic_load(&group->places[i]);
        /* Evicted activities have kept their threads. Without a new spare, offers only wait. */
        (void)elastic_prepare_tile(group->machine, place->tile);
        revisit_notices(group, place);
        if (hunger_missed)
            elastic_want_more(place);
    }
}

void elastic_forget(struct group *group)
{
    set_listed(group, 0);
    pthread_mutex_lock(&group->lease_lock);
    group->lease = NULL;
    pthread_mutex_unlock(&group->lease_lock);
}

claim_status elastic_prepare_tile(const struct machine *machine, unsigned tile)
{
    hwloc_cpuset_t usable = hwloc_bitmap_alloc();
    claim_status status = usable != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a set of CPUs");
    for (unsigned i = 0; status == CLAIM_OK && i < machine->tiles[tile].core_count; i++) {
        const unsigned core = machine->tiles[tile].cores[i];
        hwloc_bitmap_zero(usable);
        affinity_add_core(core, usable);
        if (!hwloc_bitmap_iszero(usable))
            status = seat_prepare(core);
    }
    hwloc_bitmap_free(usable);
    return status;
}

void elastic_team_starts(struct group *group)
{
    atomic_store(&group->runs_elastic_team, true);
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++) {
        struct place *place = atomic_load(&group->places[i]);
        for (unsigned k = 0; k < atomic_load(&place->crew.seat_count); k++) {
            struct seat *seat = atomic_load(&place->crew.seats[k]);
            /* The caller is a member in any case, so a recall of its seat has come too late. */
            const bool leaving = seat != this_worker->seat &&
                                 (atomic_load(&seat->post->notices) & NOTICE_RECALLED) &&
                                 can_spare(group, &place->crew, seat);
            atomic_store(&seat->in_team, !leaving);
        }
        if (crew_set_sated(&place->crew, false))
            elastic_want_more(place);
    }
}

void elastic_team_ends(struct group *group)
{
    pthread_mutex_lock(&group->lock);
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++) {
        const struct place *place = atomic_load(&group->places[i]);
        for (unsigned k = 0; k < atomic_load(&place->crew.seat_count); k++)
            atomic_store(&atomic_load(&place->crew.seats[k])->in_team, false);
    }
    atomic_store(&group->runs_elastic_team, false);
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++)
        revisit_notices(group, atomic_load(&group->places[i]));
    pthread_mutex_unlock(&group->lock);
}
