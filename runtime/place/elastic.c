#include "runtime/place/elastic.h"

#include "base/error.h"
#include "os-shim/sleep.h"
#include "runtime/place/idle_lending.h"
#include "runtime/place/loan.h"
#include "runtime/schedule/evicted_worker.h"
#include "runtime/schedule/slot_handover.h"

/* The elastic or background claim whose lease the core is offered to, or NULL. */
static struct local_claim *find_offered_claim(const struct core_slot *slot)
{
    const uint64_t id = mailbox_offered_to(slot->mailbox);
    struct local_claim *local = id != 0 ? local_claim_newest() : NULL;
    while (local != NULL && atomic_load(&local->elastic_lease_id) != id)
        local = local->older;
    return local;
}

static bool is_movable(const struct local_claim *local)
{
    return atomic_load(&local->elasticity) != PLAIN && !local->frozen && local->lease != NULL;
}

/* Lock the local claim that the slot is attached to, if it has one. */
static struct local_claim *lock_claim_of(const struct core_slot *slot,
                                         struct place_scheduler **scheduler)
{
    *scheduler = atomic_load(&slot->scheduler);
    if (*scheduler == NULL)
        return NULL;
    struct local_claim *local = atomic_load(&(*scheduler)->place->claim);
    pthread_mutex_lock(&local->lock);
    if (atomic_load(&slot->scheduler) == *scheduler &&
        atomic_load(&(*scheduler)->place->claim) == local)
        return local;
    pthread_mutex_unlock(&local->lock);
    return NULL;
}

/* The manager may recall a core before it hears that we gave back an idle one, so we must check the
 * claim's minimum ourselves. */
static bool can_spare(const struct local_claim *local, const struct place_scheduler *scheduler,
                      const struct core_slot *slot)
{
    if (!is_movable(local) || atomic_load(&slot->in_team))
        return false;
    if (atomic_load(&local->elasticity) == BACKGROUND ||
        (atomic_load(&slot->mailbox->notices) & NOTICE_OUT_OF_TURN))
        return atomic_load(&local->cores) > 1 || !evicted_workers_use(scheduler);
    return atomic_load(&local->cores) > local->min_cores && atomic_load(&scheduler->slot_count) > 1;
}

bool elastic_may_recall(struct core_slot *slot)
{
    struct place_scheduler *scheduler = NULL;
    struct local_claim *local =
        atomic_load(&slot->in_team) ? NULL : lock_claim_of(slot, &scheduler);
    if (local == NULL)
        return false;
    const bool may = can_spare(local, scheduler, slot);
    pthread_mutex_unlock(&local->lock);
    return may;
}

/* A core that arrived during a team looks idle, but the next team will use it. */
static bool has_use_for_cores(const struct local_claim *local,
                              const struct place_scheduler *scheduler, const struct worker *holder)
{
    return atomic_load(&local->runs_elastic_team) || scheduler_has_work(scheduler) ||
           (holder != NULL && deque_size(&holder->deque) > 0);
}

/* A guest core has served all places, so each must ask again when it has work. */
static void note_idle(const struct local_claim *local, struct place_scheduler *scheduler,
                      const struct core_slot *slot)
{
    scheduler_set_gave_back(scheduler, true);
    if (local_claim_place_of(local, slot->core) != NULL)
        return;
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++) {
        struct place_scheduler *each = &atomic_load(&local->places[i])->scheduler;
        scheduler_set_gave_back(each, true);
        scheduler_recheck(each);
    }
}

/* Give the manager the core of a slot that has just been detached. */
static void release_cores(struct local_claim *local, struct place_scheduler *scheduler,
                          const struct core_slot *slot, bool idle)
{
    local_claim_update_servers(local);
    idle_lending_watch(local);
    evicted_workers_repin();
    pthread_mutex_lock(&local->lease_lock);
    lease_give_back(local->lease, slot->core, idle);
    pthread_mutex_unlock(&local->lease_lock);
    if (idle)
        note_idle(local, scheduler, slot);
    scheduler_recheck(scheduler);
}

bool elastic_give_back(struct core_slot *slot, struct worker *holder, bool idle)
{
    const uint32_t reasons = NOTICE_RECALLED | (idle ? NOTICE_WANTED : 0);
    struct place_scheduler *scheduler = NULL;
    struct local_claim *local =
        atomic_load(&slot->mailbox->notices) & reasons ? lock_claim_of(slot, &scheduler) : NULL;
    if (local == NULL)
        return false;
    const uint32_t notices = atomic_load(&slot->mailbox->notices) & reasons;
    const bool recalled = notices & NOTICE_RECALLED;
    const bool given = notices != 0 && can_spare(local, scheduler, slot) &&
                       (recalled || !has_use_for_cores(local, scheduler, holder)) &&
                       scheduler_detach_if_held(scheduler, slot, holder);
    if (given)
        release_cores(local, scheduler, slot, !recalled);
    pthread_mutex_unlock(&local->lock);
    return given;
}

void elastic_lend(struct local_claim *local)
{
    pthread_mutex_lock(&local->lock);
    for (unsigned i = 0; is_movable(local) && i < atomic_load(&local->place_count); i++) {
        struct place_scheduler *scheduler = &atomic_load(&local->places[i])->scheduler;
        for (unsigned k = atomic_load(&scheduler->slot_count); k-- > 0;) {
            struct core_slot *slot = atomic_load(&scheduler->slots[k]);
            if (!has_use_for_cores(local, scheduler, NULL) &&
                scheduler_detach_if_held(scheduler, slot, NULL))
                release_cores(local, scheduler, slot, true);
        }
    }
    pthread_mutex_unlock(&local->lock);
    lease_flush();
}

static bool accept_offer(struct core_slot *slot)
{
    struct local_claim *local = find_offered_claim(slot);
    if (local == NULL)
        return false;
    pthread_mutex_lock(&local->lock);
    pthread_mutex_lock(&local->lease_lock);
    const bool accepted = is_movable(local) && lease_accept(local->lease, slot->core);
    pthread_mutex_unlock(&local->lease_lock);
    if (accepted) {
        struct place *place = local_claim_place_of(local, slot->core);
        if (place == NULL) /* a guest core */
            place = local_claim_first_place(local);
        scheduler_attach(&place->scheduler, slot);
        local_claim_update_servers(local);
        scheduler_wake_slot(slot);
    }
    pthread_mutex_unlock(&local->lock);
    return accepted;
}

static bool is_on_offer(const struct core_slot *slot)
{
    return mailbox_offered_to(slot->mailbox) != 0;
}

bool elastic_check_notices(struct core_slot *slot)
{
    if (is_on_offer(slot))
        return accept_offer(slot);
    return atomic_load(&slot->state) == SLOT_VACANT && elastic_give_back(slot, NULL, true);
}

/* No wake-up is lost: whoever offers the core or releases this worker does so first, and then
 * clears the `paused` word that we have set (tests/models/pause.pml). */
static void pause_at(struct core_slot *slot, struct worker *self)
{
    _Atomic uint32_t *paused = &slot->mailbox->paused;
    atomic_store(&self->paused_on, paused);
    while (atomic_load(&self->state) != WORKER_AWAKE) {
        atomic_store(paused, 1);
        if (is_on_offer(slot) && accept_offer(slot))
            continue;
        lease_flush();
        if (atomic_load(&self->state) != WORKER_AWAKE)
            sleep_on(paused, 1, SLEEP_FOREVER, WORD_SHARED);
    }
    atomic_store(&self->paused_on, NULL);
    atomic_store(paused, 0);
    /* The wake-up may have been for an offer that we did not take, so pass it to a spare thread. */
    if (is_on_offer(slot))
        core_slot_wake_spare(slot);
}

void elastic_await_slot(struct core_slot *slot, struct worker *self)
{
    if (atomic_load(&self->state) != WORKER_AWAKE &&
        !atomic_exchange(&slot->has_paused_worker, true)) {
        pause_at(slot, self);
        atomic_store(&slot->has_paused_worker, false);
    }
    worker_await_release(self);
}

/* Guest cores that were given back as idle have closed their tiles too. */
static void ask_for_more(const struct local_claim *local, const struct place *place)
{
    lease_want_more(local->lease, place->tile);
    if (atomic_load(&local->elasticity) != BACKGROUND)
        return;
    for (unsigned tile = 0; tile < local->machine->tile_count; tile++)
        if (local->by_tile[tile] == NULL)
            lease_want_more(local->lease, tile);
}

void elastic_want_more(struct place *place)
{
    struct local_claim *local = atomic_load(&place->claim);
    pthread_mutex_lock(&local->lease_lock);
    if (is_movable(local))
        ask_for_more(local, place);
    else
        local->want_more_deferred = true;
    pthread_mutex_unlock(&local->lease_lock);
}

void elastic_freeze(struct local_claim *local)
{
    pthread_mutex_lock(&local->lease_lock);
    local->frozen = true;
    pthread_mutex_unlock(&local->lease_lock);
}

bool elastic_is_settled(struct local_claim *local, const claim_constraint *want, bool sticky)
{
    /* Only elastic_want_more() uses a lease without the local claim's lock. */
    const bool elastic = atomic_load(&local->elasticity) != PLAIN;
    if (elastic)
        pthread_mutex_lock(&local->lease_lock);
    const bool settled = lease_is_settled(local->lease, want, sticky);
    if (elastic)
        pthread_mutex_unlock(&local->lease_lock);
    return settled;
}

/* Wake a spare thread, which may have been unable to act on a notice when it came. */
static void revisit_slot(struct core_slot *slot)
{
    if ((atomic_load(&slot->mailbox->notices) != 0 || is_on_offer(slot)) &&
        atomic_load(&slot->state) != SLOT_HELD)
        core_slot_wake_spare(slot);
}

static void revisit_notices(const struct local_claim *local, const struct place *place)
{
    const struct machine_tile *tile = &local->machine->tiles[place->tile];
    for (unsigned i = 0; i < tile->core_count; i++)
        revisit_slot(core_slot_of(tile->cores[i]));
    for (unsigned i = 0; i < atomic_load(&place->scheduler.slot_count); i++) {
        struct core_slot *slot = atomic_load(&place->scheduler.slots[i]);
        if (local_claim_place_of(local, slot->core) == NULL)
            revisit_slot(slot);
    }
}

static void expect_guest_cores(const struct local_claim *local)
{
    const struct machine *machine = local->machine;
    for (unsigned tile = 0; tile < machine->tile_count; tile++) {
        if (local->by_tile[tile] != NULL)
            continue;
        (void)elastic_prepare_other_tile(machine, tile);
        for (unsigned i = 0; i < machine->tiles[tile].core_count; i++)
            revisit_slot(core_slot_of(machine->tiles[tile].cores[i]));
    }
}

void elastic_thaw(struct local_claim *local)
{
    pthread_mutex_lock(&local->lease_lock);
    local->frozen = false;
    const bool want_more_deferred = local->want_more_deferred;
    local->want_more_deferred = false;
    pthread_mutex_unlock(&local->lease_lock);
    if (atomic_load(&local->elasticity) == PLAIN)
        return;

    atomic_store(&local->elastic_lease_id, lease_id(local->lease));
    idle_lending_watch(local);
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++) {
        struct place *place = atomic_load(&local->places[i]);
        /* An evicted activity keeps its thread, so its core may lack a spare. If none can be
         * started, offers of that core are only delayed. */
        (void)elastic_prepare_tile(local->machine, place->tile);
        revisit_notices(local, place);
        if (want_more_deferred)
            elastic_want_more(place);
    }
    if (atomic_load(&local->elasticity) == BACKGROUND)
        expect_guest_cores(local);
}

void elastic_forget(struct local_claim *local)
{
    atomic_store(&local->elastic_lease_id, 0);
    pthread_mutex_lock(&local->lease_lock);
    local->lease = NULL;
    pthread_mutex_unlock(&local->lease_lock);
}

void elastic_team_starts(struct local_claim *local)
{
    atomic_store(&local->runs_elastic_team, true);
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++) {
        struct place *place = atomic_load(&local->places[i]);
        for (unsigned k = 0; k < atomic_load(&place->scheduler.slot_count); k++) {
            struct core_slot *slot = atomic_load(&place->scheduler.slots[k]);
            /* The caller is a member in any case, so a recall of its slot has come too late. */
            const bool leaving = slot != this_worker->slot &&
                                 (atomic_load(&slot->mailbox->notices) & NOTICE_RECALLED) &&
                                 can_spare(local, &place->scheduler, slot);
            atomic_store(&slot->in_team, !leaving);
        }
        if (scheduler_set_gave_back(&place->scheduler, false))
            elastic_want_more(place);
    }
}

void elastic_team_ends(struct local_claim *local)
{
    pthread_mutex_lock(&local->lock);
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++) {
        const struct place *place = atomic_load(&local->places[i]);
        for (unsigned k = 0; k < atomic_load(&place->scheduler.slot_count); k++)
            atomic_store(&atomic_load(&place->scheduler.slots[k])->in_team, false);
    }
    atomic_store(&local->runs_elastic_team, false);
    /* A change makes places without the lock, and revisits the notices when it ends. */
    for (unsigned i = 0; !local->frozen && i < atomic_load(&local->place_count); i++)
        revisit_notices(local, atomic_load(&local->places[i]));
    pthread_mutex_unlock(&local->lock);
}
