#include "claims/host_claim.h"

#include "net/host.h"
#include "runtime/place/elastic.h"
#include "runtime/place/idle_lending.h"
#include "runtime/schedule/evicted_worker.h"
#include "runtime/schedule/slot_handover.h"
#include "runtime/team/delivery.h"

#include <stdlib.h>

static int compare_indices(const void *left, const void *right)
{
    const unsigned a = *(const unsigned *)left;
    const unsigned b = *(const unsigned *)right;
    return (a > b) - (a < b);
}

static bool lists(const unsigned *sorted, unsigned count, unsigned index)
{
    return count > 0 && bsearch(&index, sorted, count, sizeof index, compare_indices) != NULL;
}

static void append(struct place_array *list, struct place *place)
{
    list->places[list->count++] = place;
}

static void destroy_all(struct local_claim *local, struct place_array *list)
{
    while (list->count > 0) {
        struct place *place = list->places[--list->count];
        local->by_tile[place->tile] = NULL;
        idle_lending_recall(place);
        place_destroy(place);
    }
}

static void begin(struct claim *claim, enum host_claim_pending pending)
{
    static const struct grant nothing;
    struct host_claim *host_claim = &claim->host_claim;
    host_claim->pending = pending;
    host_claim->grant = &nothing;
    host_claim->new_core_count = host_claim->arriving.count = host_claim->leaving.count = 0;
    pthread_mutex_lock(&claim->local.lock);
    elastic_freeze(&claim->local);
    host_claim->has_sent_news = false;
    unlock_claim(claim);
}

static void end(struct claim *claim, bool closes_lease)
{
    struct local_claim *local = &claim->local;
    pthread_mutex_lock(&local->lock);
    struct lease *lease = local->lease;
    if (closes_lease)
        elastic_forget(local);
    else
        elastic_thaw(local);
    claim->host_claim.pending = PENDING_NOTHING;
    unlock_claim(claim);
    if (closes_lease && lease != NULL)
        lease_close(lease);
}

static void list_leaving(struct claim *claim)
{
    const struct grant *grant = claim->host_claim.grant;
    for (unsigned i = 0; i < atomic_load(&claim->local.place_count); i++) {
        struct place *place = atomic_load(&claim->local.places[i]);
        if (!lists(grant->tiles, grant->tile_count, place->tile))
            append(&claim->host_claim.leaving, place);
    }
}

static bool holds(const struct local_claim *local, unsigned core)
{
    if (atomic_load(&local->cores) == 0) /* the process may have no slots yet */
        return false;
    const struct place_scheduler *scheduler = atomic_load(&core_slot_of(core)->scheduler);
    return scheduler != NULL && atomic_load(&scheduler->place->claim) == local;
}

/* Everything that can fail: threads for the new cores, and the arriving places. */
static claim_status provide(struct claim *claim, const claim_constraint *want)
{
    struct local_claim *local = &claim->local;
    struct host_claim *host_claim = &claim->host_claim;
    const struct grant *grant = host_claim->grant = lease_grant(local->lease);
    host_claim->demand = constraint_demand(want, grant->alternative);
    host_claim->demand.curve = NULL;
    list_leaving(claim);

    claim_status status = CLAIM_OK;
    for (unsigned i = 0; status == CLAIM_OK && i < grant->core_count; i++) {
        if (holds(local, grant->cores[i]))
            continue;
        host_claim->new_cores[host_claim->new_core_count++] = grant->cores[i];
        status = core_slot_prepare(grant->cores[i]);
    }
    for (unsigned i = 0; status == CLAIM_OK && i < grant->tile_count; i++) {
        const unsigned tile = grant->tiles[i];
        if (host_claim->demand.elasticity != PLAIN)
            status = elastic_prepare_tile(local->machine, tile);
        if (status != CLAIM_OK || local->by_tile[tile] != NULL)
            continue;
        status = place_create(local, local->machine, tile, &local->by_tile[tile]);
        if (status == CLAIM_OK)
            append(&host_claim->arriving, local->by_tile[tile]);
    }
    if (status != CLAIM_OK)
        host_claim_decline(claim);
    return status;
}

claim_status host_claim_open(struct claim *claim, const claim_constraint *want, struct lease *lease)
{
    begin(claim, PENDING_OPEN);
    pthread_mutex_lock(&claim->local.lock);
    claim->local.lease = lease;
    unlock_claim(claim);
    return provide(claim, want);
}

claim_status host_claim_request(struct claim *claim, const claim_constraint *want,
                                const struct request_terms *terms)
{
    if (claim->local.lease == NULL) {
        struct lease *lease = NULL;
        const claim_status status = lease_open(1, &want, &lease);
        return status != CLAIM_OK ? status : host_claim_open(claim, want, lease);
    }
    unsigned *kept_tiles = claim->host_claim.kept_tiles;
    for (unsigned i = 0; i < terms->kept_count; i++)
        kept_tiles[i] = place_find(terms->kept[i].place)->tile;
    begin(claim, PENDING_REQUEST);
    const claim_status status = lease_request(
        claim->local.lease, want,
        &(struct lease_terms){kept_tiles, terms->kept_count, terms->sticky, terms->favorite_core});
    if (status == CLAIM_OK)
        return provide(claim, want);
    end(claim, false);
    return status;
}

void host_claim_withdraw(struct claim *claim)
{
    begin(claim, PENDING_WITHDRAW);
    list_leaving(claim);
}

static void add_share(const struct claim *claim, unsigned tile, struct place_list *places)
{
    const struct grant *grant = claim->host_claim.grant;
    const struct machine_tile *whole = &claim->local.machine->tiles[tile];
    unsigned cores = 0;
    for (unsigned i = 0; i < whole->core_count; i++)
        cores += lists(grant->cores, grant->core_count, whole->cores[i]);
    places->shares[places->count++] = (struct place_share){place_handle(claim->local.by_tile[tile]),
                                                           cores > 0 ? cores : 1, whole->node};
}

void host_claim_add_to(const struct claim *claim, struct offer *offer)
{
    const struct host_claim *host_claim = &claim->host_claim;
    const struct grant *grant = host_claim->grant;
    const unsigned held = atomic_load(&claim->local.cores) + host_claim->new_core_count;
    offer->cores += grant->core_count;
    offer->new_cores += host_claim->new_core_count;
    offer->lost_cores += held - grant->core_count;
    /* Its running activities have nowhere to be moved to, so the manager must recall its last
     * core. */
    const bool pauses = grant->core_count == 0 && host_claim->pending == PENDING_REQUEST &&
                        atomic_load(&claim->local.elasticity) == BACKGROUND;
    offer->has_no_cores |= held == 0 || pauses;
    const bool home_first = host_claim->pending == PENDING_OPEN;
    if (home_first)
        add_share(claim, grant->home_tile, &offer->places);
    for (unsigned i = 0; i < grant->tile_count; i++)
        if (!home_first || grant->tiles[i] != grant->home_tile)
            add_share(claim, grant->tiles[i], &offer->places);
}

void host_claim_decline(struct claim *claim)
{
    const enum host_claim_pending pending = claim->host_claim.pending;
    if (pending == PENDING_NOTHING)
        return;
    destroy_all(&claim->local, &claim->host_claim.arriving);
    if (pending == PENDING_REQUEST) {
        lease_abort(claim->local.lease);
        lease_flush();
    }
    end(claim, pending == PENDING_OPEN);
}

/* Under the lock. */
static void adopt(struct claim *claim, const struct change_step *step)
{
    for (unsigned i = 0; i < step->count; i++)
        atomic_store_explicit(&claim->local.order[i], step->order[i], memory_order_release);
    local_claim_adopt_order(
        &claim->local, step->keeps_order ? atomic_load(&claim->local.order_count) : step->count);
    atomic_store(&claim->host_claim.cores, step->cores);
    atomic_store(&claim->host_claim.elastic, step->elastic);
    atomic_store(&claim->host_claim.alternative, step->alternative);
}

/* A slot may have come for work that was waiting, or one that was woken for it may have gone. */
static void recheck_schedulers(const struct local_claim *local)
{
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++)
        scheduler_recheck(&atomic_load(&local->places[i])->scheduler);
}

static void admit(struct claim *claim, const struct change_step *step)
{
    struct local_claim *local = &claim->local;
    const struct host_claim *host_claim = &claim->host_claim;
    pthread_mutex_lock(&local->lock);
    adopt(claim, step);
    for (unsigned i = 0; host_claim->pending != PENDING_NOTHING && i < host_claim->new_core_count;
         i++) {
        const unsigned core = host_claim->new_cores[i];
        scheduler_attach(&local_claim_place_of(local, core)->scheduler, core_slot_of(core));
    }
    local_claim_update_servers(local);
    idle_lending_watch(local);
    recheck_schedulers(local);
    unlock_claim(claim);
}

/* Keep the slots whose cores are listed, or else those that are not. */
static void keep_slots(struct claim *claim, const struct change_step *step, const unsigned *cores,
                       unsigned count, bool listed)
{
    struct local_claim *local = &claim->local;
    pthread_mutex_lock(&local->lock);
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++) {
        struct place_scheduler *scheduler = &atomic_load(&local->places[i])->scheduler;
        for (unsigned k = atomic_load(&scheduler->slot_count); k-- > 0;) {
            struct core_slot *slot = atomic_load(&scheduler->slots[k]);
            struct place *own = local_claim_place_of(local, slot->core);
            if (lists(cores, count, slot->core) != listed) {
                scheduler_detach(scheduler, slot);
            } else if (listed && own != scheduler->place) { /* a guest core has got its place */
                scheduler_detach(scheduler, slot);
                scheduler_attach(&own->scheduler, slot);
            }
        }
    }
    /* The places that go are still in the order, so their schedulers send on what they hold. */
    local_claim_update_servers(local);
    idle_lending_watch(local);
    adopt(claim, step);
    recheck_schedulers(local);
    unlock_claim(claim);
    evicted_workers_repin();
}

static void keep_new(struct claim *claim, const struct change_step *step)
{
    struct local_claim *local = &claim->local;
    struct host_claim *host_claim = &claim->host_claim;
    if (step->admits_too)
        admit(claim, step);
    if (host_claim->pending == PENDING_NOTHING) {
        keep_slots(claim, step, NULL, 0, false);
        return;
    }
    keep_slots(claim, step, host_claim->grant->cores, host_claim->grant->core_count, true);
    if (host_claim->pending != PENDING_WITHDRAW && host_count() > 1)
        lease_describe(local->lease, &host_claim->part);
    if (host_claim->pending == PENDING_REQUEST) {
        lease_commit(local->lease);
        lease_flush();
    }
    destroy_all(local, &host_claim->leaving);
    pthread_mutex_lock(&local->lock);
    atomic_store(&local->elasticity, host_claim->demand.elasticity);
    local->min_cores = host_claim->demand.min_cores;
    atomic_store(&local->max_cores, host_claim->demand.max_cores);
    unlock_claim(claim);
    end(claim, host_claim->pending == PENDING_WITHDRAW);
}

static void keep_old(struct claim *claim, const struct change_step *step)
{
    const struct host_claim *host_claim = &claim->host_claim;
    keep_slots(claim, step, host_claim->new_cores,
               host_claim->pending != PENDING_NOTHING ? host_claim->new_core_count : 0, false);
    host_claim_decline(claim);
}

static void set_closed(const struct place_array *list, bool closed)
{
    for (unsigned i = 0; i < list->count; i++)
        place_set_closed(list->places[i], closed);
}

static void drain_closed(const struct local_claim *local)
{
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++)
        if (place_is_closed(atomic_load(&local->places[i])))
            place_drain(atomic_load(&local->places[i]));
}

void host_claim_prune(struct claim *claim)
{
    struct local_claim *local = &claim->local;
    if (local->lease != NULL)
        return;
    team_free(local->team);
    local->team = NULL;
    free(local->roster);
    local->roster = NULL;
    if (host_self() == 0)
        return;
    pthread_mutex_lock(&local->lock);
    const uint64_t id = atomic_exchange(&local->id, 0);
    local_claim_adopt_order(local, 0);
    unlock_claim(claim);
    handle_close(id);
    delivery_forget(local->inbox);
    recycle_claim(claim);
}

claim_status host_claim_run_step(void *arg)
{
    const struct change_step *step = arg;
    struct claim *claim =
        host_self() == 0 ? step->coordinator : find_claim((claim_t){step->claim_id});
    if (claim == NULL)
        return CLAIM_OK; /* this host had nothing to offer */
    const struct host_claim *host_claim = &claim->host_claim;
    const bool changing = host_claim->pending != PENDING_NOTHING;
    switch (step->kind) {
    case STEP_ADMIT:
        admit(claim, step);
        return CLAIM_OK;
    case STEP_CLOSE_LEAVING:
    case STEP_REOPEN_LEAVING:
        if (changing)
            set_closed(&host_claim->leaving, step->kind == STEP_CLOSE_LEAVING);
        return CLAIM_OK;
    case STEP_CLOSE_ARRIVING:
        if (changing)
            set_closed(&host_claim->arriving, true);
        return CLAIM_OK;
    case STEP_DRAIN:
        drain_closed(&claim->local);
        return CLAIM_OK;
    case STEP_DECLINE:
        host_claim_decline(claim);
        break;
    case STEP_KEEP_OLD:
        keep_old(claim, step);
        break;
    case STEP_RETREAT:
        host_claim_withdraw(claim);
        keep_new(claim, step);
        break;
    case STEP_KEEP_NEW:
        keep_new(claim, step);
        break;
    }
    host_claim_prune(claim);
    return CLAIM_OK;
}
