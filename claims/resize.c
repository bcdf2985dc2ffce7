#include "claims/resize.h"

#include "claims/announce.h"
#include "runtime/elastic.h"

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

static bool holds(const struct group *group, unsigned core)
{
    const struct place *place = group_place_of(group, core);
    return place != NULL && atomic_load(&place->crew.seat_count) > 0 &&
           atomic_load(&seat_of_core(core)->crew) == &place->crew;
}

/* Everything that can fail: threads for the new cores, and the arriving places. */
static claim_status provide(struct claim *claim)
{
    struct group *group = &claim->group;
    struct change *change = &claim->change;
    const struct grant *grant = change->grant;
    claim_status status = CLAIM_OK;
    for (unsigned i = 0; status == CLAIM_OK && i < grant->core_count; i++) {
        if (holds(group, grant->cores[i]))
            continue;
        change->new_cores[change->new_core_count++] = grant->cores[i];
        status = seat_prepare(grant->cores[i]);
    }
    for (unsigned i = 0; status == CLAIM_OK && i < grant->tile_count; i++) {
        if (change->demand.elasticity != PLAIN)
            status = elastic_prepare_tile(group->machine, grant->tiles[i]);
        if (status != CLAIM_OK || group->by_tile[grant->tiles[i]] != NULL)
            continue;
        struct place *place = NULL;
        status = place_create(group, grant->tiles[i], &place);
        if (status == CLAIM_OK)
            append(&change->arriving, place);
    }
    while (status != CLAIM_OK && change->arriving.count > 0)
        place_destroy(change->arriving.places[--change->arriving.count]);
    return status;
}

static void add_share(struct claim *claim, const struct place *place)
{
    const struct grant *grant = claim->change.grant;
    const struct machine_tile *tile = &claim->group.machine->tiles[place->tile];
    unsigned cores = 0;
    for (unsigned i = 0; i < tile->core_count; i++)
        cores += lists(grant->cores, grant->core_count, tile->cores[i]);
    struct roll *coming = &claim->change.coming;
    coming->shares[coming->count++] =
        (struct place_share){place_handle(place), cores > 0 ? cores : 1, tile->node};
}

/* Arrivals are spread evenly among the places that stay, which puts a single one in the middle:
 * there the fewest elements of a block array change owner. */
static void draw_up_roll(struct claim *claim)
{
    struct change *change = &claim->change;
    const struct grant *grant = change->grant;
    struct place_list *staying = &claim->scratch;
    staying->count = 0;
    for (unsigned i = 0; i < claim->roll.count; i++) {
        struct place *place = place_find(claim->roll.shares[i].place);
        append(lists(grant->tiles, grant->tile_count, place->tile) ? staying : &change->leaving,
               place);
    }

    const unsigned arrivals = change->arriving.count;
    unsigned placed = 0;
    for (unsigned i = 0; i <= arrivals; i++) {
        for (; placed * (arrivals + 1) < (i + 1) * staying->count; placed++)
            add_share(claim, staying->places[placed]);
        if (i < arrivals)
            add_share(claim, change->arriving.places[i]);
    }

    for (unsigned i = 1; staying->count == 0 && i < arrivals; i++) {
        if (change->arriving.places[i]->tile == grant->home_tile) {
            const struct place_share home = change->coming.shares[i];
            memmove(change->coming.shares + 1, change->coming.shares, i * sizeof home);
            change->coming.shares[0] = home;
        }
    }
}

/* Under the lock. */
static void set_order(struct claim *claim, const struct roll *roll, const struct place_list *then)
{
    struct place_list *order = &claim->scratch;
    order->count = 0;
    for (unsigned i = 0; i < roll->count; i++)
        append(order, place_find(roll->shares[i].place));
    for (unsigned i = 0; then != NULL && i < then->count; i++)
        append(order, then->places[i]);
    group_set_order(&claim->group, order->places, order->count);
}

bool resize_changes_roll(const struct claim *claim)
{
    const struct roll *coming = &claim->change.coming;
    return coming->count != claim->roll.count ||
           memcmp(coming->shares, claim->roll.shares, coming->count * sizeof *coming->shares) != 0;
}

claim_status resize_admit(struct claim *claim, const claim_constraint *want)
{
    struct group *group = &claim->group;
    struct change *change = &claim->change;
    change->grant = lease_grant(group->lease);
    change->demand = constraint_demand(want, change->grant->alternative);
    change->demand.curve = NULL;
    change->coming.count = change->new_core_count = 0;
    change->arriving.count = change->leaving.count = 0;
    const claim_status status = provide(claim);
    if (status != CLAIM_OK)
        return status;
    draw_up_roll(claim);
    if (resize_changes_roll(claim))
        announce_order(claim);

    pthread_mutex_lock(&group->lock);
    for (unsigned i = 0; i < change->arriving.count; i++)
        group->by_tile[change->arriving.places[i]->tile] = change->arriving.places[i];
    set_order(claim, &change->coming, &change->leaving);
    for (unsigned i = 0; i < change->new_core_count; i++) {
        const unsigned core = change->new_cores[i];
        crew_attach(&group_place_of(group, core)->crew, seat_of_core(core));
    }
    group_settle(group);
    pthread_mutex_unlock(&group->lock);

    for (unsigned i = 0; i < change->new_core_count; i++)
        crew_recheck(&group_place_of(group, change->new_cores[i])->crew);
    return CLAIM_OK;
}

void resize_adopt_roll(struct claim *claim)
{
    const struct roll *coming = &claim->change.coming;
    memcpy(claim->roll.shares, coming->shares, coming->count * sizeof *coming->shares);
    claim->roll.count = coming->count;
}

/* Under the lock. Keeps the seats whose cores are listed, or else those that are not. */
static void detach_seats(struct group *group, const unsigned *cores, unsigned count, bool listed)
{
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
    /* A seat that was called for some work may be gone. */
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++)
        crew_recheck(&atomic_load(&group->places[i])->crew);
}

static void drop_places(struct claim *claim, const struct place_list *gone)
{
    for (unsigned i = 0; i < gone->count; i++)
        claim->group.by_tile[gone->places[i]->tile] = NULL;
    set_order(claim, &claim->roll, NULL);
}

void resize_keep_new(struct claim *claim)
{
    struct group *group = &claim->group;
    const struct change *change = &claim->change;
    pthread_mutex_lock(&group->lock);
    detach_seats(group, change->grant->cores, change->grant->core_count, true);
    drop_places(claim, &change->leaving);
    atomic_store(&group->elasticity, change->demand.elasticity);
    group->min_cores = change->demand.min_cores;
    atomic_store(&claim->alternative, change->grant->alternative);
    pthread_mutex_unlock(&group->lock);
    strays_herd();
}

void resize_keep_old(struct claim *claim)
{
    const struct change *change = &claim->change;
    pthread_mutex_lock(&claim->group.lock);
    detach_seats(&claim->group, change->new_cores, change->new_core_count, false);
    drop_places(claim, &change->arriving);
    pthread_mutex_unlock(&claim->group.lock);
    strays_herd();
}

void resize_dismiss(struct claim *claim, struct place_list *gone)
{
    for (unsigned i = 0; i < gone->count; i++) {
        announce_left(claim, place_handle(gone->places[i]));
        place_destroy(gone->places[i]);
    }
}

void resize_to_nothing(struct claim *claim)
{
    struct group *group = &claim->group;
    pthread_mutex_lock(&group->lock);
    detach_seats(group, NULL, 0, true);
    const unsigned count = atomic_exchange(&group->place_count, 0);
    claim->roll.count = 0;
    pthread_mutex_unlock(&group->lock);
    strays_herd();
    for (unsigned i = 0; i < count; i++) {
        struct place *place = atomic_load(&group->places[i]);
        group->by_tile[place->tile] = NULL;
        place_destroy(place);
    }
}
