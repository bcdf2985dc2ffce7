#include "claims/host_claim.h"

#include "net/host.h"
#include "runtime/place/elastic.h"
#include "runtime/place/idle_lending.h"
#include "runtime/schedule/evicted_worker.h"
#include "runtime/schedule/slot_handover.h"
#include "runtime/team/members.h"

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

static void append(struct place_list *list, struct place *place)
{
    list->places[list->count++] = place;
}

static void destroy_all(struct group *group, struct place_list *list)
{
    while (list->count > 0) {
        struct place *place = list->places[--list->count];
        group->by_tile[place->tile] = NULL;
        relief_recall(place);
        place_destroy(place);
    }
}

static void begin(struct claim *claim, enum branch_pending pending)
{
    static const struct grant nothing;
    struct branch *branch = &claim->branch;
    branch->pending = pending;
    branch->grant = &nothing;
    branch->new_core_count = branch->arriving.count = branch->leaving.count = 0;
    pthread_mutex_lock(&claim->group.lock);
    elastic_freeze(&claim->group);
    unlock_claim(claim);
}

static void end(struct claim *claim, bool closes_lease)
{
    struct group *group = &claim->group;
    pthread_mutex_lock(&group->lock);
    struct lease *lease = group->lease;
    if (closes_lease)
        elastic_forget(group);
    else
        elastic_thaw(group);
    claim->branch.pending = PENDING_NOTHING;
    unlock_claim(claim);
    if (closes_lease && lease != NULL)
        lease_close(lease);
}

static void list_leaving(struct claim *claim)
{
    const struct grant *grant = claim->branch.grant;
    for (unsigned i = 0; i < atomic_load(&claim->group.place_count); i++) {
        struct place *place = atomic_load(&claim->group.places[i]);
        if (!lists(grant->tiles, grant->tile_count, place->tile))
            append(&claim->branch.leaving, place);
    }
}

static bool holds(const struct group *group, unsigned core)
{
    const struct place *place = group_place_of(group, core);
    return place != NULL && atomic_load(&place->crew.seat_count) > 0 &&
           atomic_load(&seat_of_core(core)->crew) == &place->crew;
}

/* Everything that can fail: threads for the new cores, and the arriving places. */
static claim_status provide(struct claim *claim, const claim_constraint *want)
{
    struct group *group = &claim->group;
    struct branch *branch = &claim->branch;
    const struct grant *grant = branch->grant = lease_grant(group->lease);
    branch->demand = constraint_demand(want, grant->alternative);
    branch->demand.curve = NULL;
    list_leaving(claim);

    claim_status status = CLAIM_OK;
    for (unsigned i = 0; status == CLAIM_OK && i < grant->core_count; i++) {
        if (holds(group, grant->cores[i]))
            continue;
        branch->new_cores[branch->new_core_count++] = grant->cores[i];
        status = seat_prepare(grant->cores[i]);
    }
    for (unsigned i = 0; status == CLAIM_OK && i < grant->tile_count; i++) {
        const unsigned tile = grant->tiles[i];
        if (branch->demand.elasticity != PLAIN)
            status = elastic_prepare_tile(group->machine, tile);
        if (status != CLAIM_OK || group->by_tile[tile] != NULL)
            continue;
        status = place_create(group, group->machine, tile, &group->by_tile[tile]);
        if (status == CLAIM_OK)
            append(&branch->arriving, group->by_tile[tile]);
    }
    if (status != CLAIM_OK)
        branch_decline(claim);
    return status;
}

claim_status branch_open(struct claim *claim, const claim_constraint *want, struct lease *lease)
{
    begin(claim, PENDING_OPEN);
    pthread_mutex_lock(&claim->group.lock);
    claim->group.lease = lease;
    unlock_claim(claim);
    return provide(claim, want);
}

claim_status branch_request(struct claim *claim, const claim_constraint *want,
                            const struct terms *terms)
{
    if (claim->group.lease == NULL) {
        struct lease *lease = NULL;
        const claim_status status = lease_open(1, &want, &lease);
        return status != CLAIM_OK ? status : branch_open(claim, want, lease);
    }
    unsigned *kept_tiles = claim->branch.kept_tiles;
    for (unsigned i = 0; i < terms->kept_count; i++)
        kept_tiles[i] = place_find(terms->kept[i].place)->tile;
    begin(claim, PENDING_REQUEST);
    const claim_status status = lease_request(
        claim->group.lease, want,
        &(struct lease_terms){kept_tiles, terms->kept_count, terms->sticky, terms->favorite_core});
    if (status == CLAIM_OK)
        return provide(claim, want);
    end(claim, false);
    return status;
}

void branch_withdraw(struct claim *claim)
{
    begin(claim, PENDING_WITHDRAW);
    list_leaving(claim);
}

static void add_share(const struct claim *claim, unsigned tile, struct roll *roll)
{
    const struct grant *grant = claim->branch.grant;
    const struct machine_tile *whole = &claim->group.machine->tiles[tile];
    unsigned cores = 0;
    for (unsigned i = 0; i < whole->core_count; i++)
        cores += lists(grant->cores, grant->core_count, whole->cores[i]);
    roll->shares[roll->count++] = (struct place_share){place_handle(claim->group.by_tile[tile]),
                                                       cores > 0 ? cores : 1, whole->node};
}

void branch_add_to(const struct claim *claim, struct offer *offer)
{
    const struct branch *branch = &claim->branch;
    const struct grant *grant = branch->grant;
    const unsigned held = atomic_load(&claim->group.cores) + branch->new_core_count;
    offer->cores += grant->core_count;
    offer->new_cores += branch->new_core_count;
    offer->lost_cores += held - grant->core_count;
    /* Its running activities have nowhere to be moved to, so the manager must recall the last. */
    const bool pauses = grant->core_count == 0 && branch->pending == PENDING_REQUEST &&
                        atomic_load(&claim->group.elasticity) == BACKGROUND;
    offer->stalled |= held == 0 || pauses;
    const bool home_first = branch->pending == PENDING_OPEN;
    if (home_first)
        add_share(claim, grant->home_tile, &offer->roll);
    for (unsigned i = 0; i < grant->tile_count; i++)
        if (!home_first || grant->tiles[i] != grant->home_tile)
            add_share(claim, grant->tiles[i], &offer->roll);
}

void branch_decline(struct claim *claim)
{
    const enum branch_pending pending = claim->branch.pending;
    if (pending == PENDING_NOTHING)
        return;
    destroy_all(&claim->group, &claim->branch.arriving);
    if (pending == PENDING_REQUEST) {
        lease_abort(claim->group.lease);
        lease_flush();
    }
    end(claim, pending == PENDING_OPEN);
}

/* Under the lock. */
static void adopt(struct claim *claim, const struct bulletin *bulletin)
{
    for (unsigned i = 0; i < bulletin->count; i++)
        atomic_store_explicit(&claim->group.order[i], bulletin->order[i], memory_order_release);
    group_adopt_order(&claim->group, bulletin->count);
    atomic_store(&claim->branch.cores, bulletin->cores);
    atomic_store(&claim->branch.elastic, bulletin->elastic);
    atomic_store(&claim->branch.alternative, bulletin->alternative);
}

/* A seat has come for work that was waiting, or one that was called for it has gone. */
static void recheck_crews(const struct group *group)
{
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++)
        crew_recheck(&atomic_load(&group->places[i])->crew);
}

static void admit(struct claim *claim, const struct bulletin *bulletin)
{
    struct group *group = &claim->group;
    const struct branch *branch = &claim->branch;
    pthread_mutex_lock(&group->lock);
    adopt(claim, bulletin);
    for (unsigned i = 0; branch->pending != PENDING_NOTHING && i < branch->new_core_count; i++) {
        const unsigned core = branch->new_cores[i];
        crew_attach(&group_place_of(group, core)->crew, seat_of_core(core));
    }
    group_settle(group);
    relief_watch(group);
    recheck_crews(group);
    unlock_claim(claim);
}

/* Keep the seats whose cores are listed, or else those that are not. */
static void keep_seats(struct claim *claim, const struct bulletin *bulletin, const unsigned *cores,
                       unsigned count, bool listed)
{
    struct group *group = &claim->group;
    pthread_mutex_lock(&group->lock);
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++) {
        struct crew *crew = &atomic_load(&group->places[i])->crew;
        for (unsigned k = atomic_load(&crew->seat_count); k-- > 0;) {
            struct seat *seat = atomic_load(&crew->seats[k]);
            if (lists(cores, count, seat->core) != listed)
                crew_detach(crew, seat);
        }
    }
    /* The places that go are still in the order, so their crews send on what they hold. */
    group_settle(group);
    relief_watch(group);
    adopt(claim, bulletin);
    recheck_crews(group);
    unlock_claim(claim);
    strays_herd();
}

static void keep_new(struct claim *claim, const struct bulletin *bulletin)
{
    struct group *group = &claim->group;
    struct branch *branch = &claim->branch;
    if (bulletin->admits_too)
        admit(claim, bulletin);
    if (branch->pending == PENDING_NOTHING) {
        keep_seats(claim, bulletin, NULL, 0, false);
        return;
    }
    keep_seats(claim, bulletin, branch->grant->cores, branch->grant->core_count, true);
    if (branch->pending == PENDING_REQUEST) {
        lease_commit(group->lease);
        lease_flush();
    }
    destroy_all(group, &branch->leaving);
    pthread_mutex_lock(&group->lock);
    atomic_store(&group->elasticity, branch->demand.elasticity);
    group->min_cores = branch->demand.min_cores;
    unlock_claim(claim);
    end(claim, branch->pending == PENDING_WITHDRAW);
}

static void keep_old(struct claim *claim, const struct bulletin *bulletin)
{
    const struct branch *branch = &claim->branch;
    keep_seats(claim, bulletin, branch->new_cores,
               branch->pending != PENDING_NOTHING ? branch->new_core_count : 0, false);
    branch_decline(claim);
}

static void set_closed(const struct place_list *list, bool closed)
{
    for (unsigned i = 0; i < list->count; i++)
        place_set_closed(list->places[i], closed);
}

static void drain_closed(const struct group *group)
{
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++)
        if (place_is_closed(atomic_load(&group->places[i])))
            place_drain(atomic_load(&group->places[i]));
}

void branch_prune(struct claim *claim)
{
    struct group *group = &claim->group;
    if (group->lease != NULL)
        return;
    team_free(group->team);
    group->team = NULL;
    if (host_self() == 0)
        return;
    pthread_mutex_lock(&group->lock);
    const uint64_t id = atomic_exchange(&group->id, 0);
    group_adopt_order(group, 0);
    unlock_claim(claim);
    handle_close(id);
    span_forget(id);
    recycle_claim(claim);
}

claim_status branch_follow(void *arg)
{
    const struct bulletin *bulletin = arg;
    struct claim *claim =
        host_self() == 0 ? bulletin->trunk : find_claim((claim_t){bulletin->claim_id});
    if (claim == NULL)
        return CLAIM_OK; /* this host had nothing to offer */
    const struct branch *branch = &claim->branch;
    const bool changing = branch->pending != PENDING_NOTHING;
    switch (bulletin->step) {
    case STEP_ADMIT:
        admit(claim, bulletin);
        return CLAIM_OK;
    case STEP_CLOSE_LEAVING:
    case STEP_REOPEN_LEAVING:
        if (changing)
            set_closed(&branch->leaving, bulletin->step == STEP_CLOSE_LEAVING);
        return CLAIM_OK;
    case STEP_CLOSE_ARRIVING:
        if (changing)
            set_closed(&branch->arriving, true);
        return CLAIM_OK;
    case STEP_DRAIN:
        drain_closed(&claim->group);
        return CLAIM_OK;
    case STEP_DECLINE:
        branch_decline(claim);
        break;
    case STEP_KEEP_OLD:
        keep_old(claim, bulletin);
        break;
    case STEP_DISSOLVE:
        branch_withdraw(claim);
        keep_new(claim, bulletin);
        break;
    case STEP_KEEP_NEW:
        keep_new(claim, bulletin);
        break;
    }
    branch_prune(claim);
    return CLAIM_OK;
}
