#include "dist/move/change.h"

#include "dist/layout/order.h"
#include "dist/move/family_costs.h"
#include "dist/move/family_move.h"
#include "dist/storage/pin.h"

#include <stdlib.h>

/* What a change means for a family if it stays, and if it moves. */
struct move_estimate {
    bool loses_place;    /* one of its places leaves */
    bool lacks_replicas; /* a new place could have a copy of its own */
    bool follows;
    double time_if_staying, time_if_moving;
};

/* The most elements for each core at any place. `found` counts the layout's places that are in the
 * list. */
static double slowest_place(const struct array_layout *layout, const struct place_list *places,
                            unsigned *found)
{
    double slowest = 0;
    *found = 0;
    for (unsigned i = 0; i < places->count; i++) {
        const unsigned part_index = layout_part_of(layout, places->shares[i].place);
        if (part_index == NO_PART)
            continue;
        const double time = (double)layout_block(layout, part_index).size / places->shares[i].cores;
        slowest = time > slowest ? time : slowest;
        ++*found;
    }
    return slowest;
}

static claim_status add_to_estimate(struct move_estimate *estimate, const struct array *array,
                                    const struct place_list *places)
{
    const struct array_layout *layout = array->now.layout;
    unsigned found;
    const double time = slowest_place(layout, places, &found);
    estimate->loses_place |= found < layout->count;
    if (!array->facts.follows)
        return CLAIM_OK;
    estimate->follows = true;
    struct array_layout *coming = layout_create(&layout->pattern, places);
    if (coming == NULL)
        return CLAIM_NO_MEMORY;
    estimate->time_if_staying += time;
    estimate->time_if_moving += slowest_place(coming, places, &found);
    estimate->lacks_replicas |=
        pattern_has_replicas(&layout->pattern) && coming->count > layout->count;
    free(coming);
    return CLAIM_OK;
}

static bool is_listed(const struct place_list *places, claim_place place)
{
    for (unsigned i = 0; i < places->count; i++)
        if (places->shares[i].place.id == place.id)
            return true;
    return false;
}

/* If all members have `max_places`, the family lists places that none of them uses. Those that
 * leave are taken off the list, so that no later member is put there. */
static claim_status drop_leaving_places(struct array_store *store, struct array_family *family,
                                        const struct place_list *places)
{
    unsigned used = 0;
    for (const struct array *array = family->members; array != NULL; array = array->next)
        used = array->now.layout->count > used ? array->now.layout->count : used;
    if (used == family->places.count)
        return CLAIM_OK;
    const claim_status status = family_set_coming_places(store, family, &family->places);
    if (status != CLAIM_OK)
        return status;
    for (unsigned i = used; i < family->places.count; i++)
        if (is_listed(places, family->places.shares[i].place))
            family->coming.shares[used++] = family->places.shares[i];
    family->coming.count = used;
    return CLAIM_OK;
}

static claim_status choose_in_change(struct array_store *store, void *arg)
{
    const struct place_list *places = arg;
    claim_status status = CLAIM_OK;
    for (struct array_family *family = LIST_FIRST(&store->families); family && status == CLAIM_OK;
         family = LIST_NEXT(family, link)) {
        struct move_estimate estimate = {0};
        for (struct array *array = family->members; array && status == CLAIM_OK;
             array = array->next)
            status = add_to_estimate(&estimate, array, places);
        bool pays = family->rebalance_pending ||
                    estimate.time_if_moving < WORTH_MOVING * estimate.time_if_staying;
        if (status == CLAIM_OK && family_costs(family) != NULL &&
            (estimate.follows || family->rebalance_pending))
            status = family_move_pays(family, places, &pays);
        const bool moves = pays || estimate.loses_place || estimate.lacks_replicas;
        if (status == CLAIM_OK)
            status = moves ? family_choose(store, family, places)
                           : drop_leaving_places(store, family, places);
    }
    return status;
}

static claim_status on_prepare(struct change_listener *listener, const struct place_list *coming)
{
    struct array_store *store = (struct array_store *)listener;
    struct place_list places = *coming;
    return families_prepare(store, (claim_t){atomic_load(&store->claim)}, choose_in_change,
                            &places);
}

static void on_commit(struct change_listener *listener, const struct place_list *coming)
{
    (void)coming;
    struct array_store *store = (struct array_store *)listener;
    for (struct array_family *family = LIST_FIRST(&store->families); family != NULL;
         family = LIST_NEXT(family, link))
        family->rebalance_pending = false;
    families_commit(store);
}

static void on_abort(struct change_listener *listener)
{
    families_abort((struct array_store *)listener);
}

/* Arrays that lie alike share an entry. Returns the new number of entries. */
static size_t add_usage(struct array_usage *usages, size_t count, const struct array_layout *layout)
{
    for (size_t i = 0; i < count; i++)
        if (pattern_matches(&usages[i].layout->pattern, &layout->pattern)) {
            usages[i].arrays++;
            return count;
        }
    usages[count] = (struct array_usage){layout, 1};
    return count + 1;
}

static void on_order(struct change_listener *listener, struct place_list *coming)
{
    struct array_store *store = (struct array_store *)listener;
    if (coming->count < 3)
        return;
    store_lock_take(&store->lock);
    size_t count = 0;
    struct array_usage *usages = store->arrays == 0 ? NULL : calloc(store->arrays, sizeof *usages);
    for (const struct array_family *family = LIST_FIRST(&store->families); family && usages;
         family = LIST_NEXT(family, link)) {
        size_t own = 0;
        for (const struct array *array = family->members; array != NULL; array = array->next)
            own = add_usage(usages + count, own, array->now.layout);
        count += own;
    }
    order_places(usages, count, coming);
    free(usages);
    store_unlock(store);
}

static void on_retreat(struct change_listener *listener)
{
    store_destroy((struct array_store *)listener);
}

static const struct listener_calls calls = {
    .order = on_order,
    .prepare = on_prepare,
    .commit = on_commit,
    .abort = on_abort,
    .retreat = on_retreat,
};

static struct change_listener *create_listener(claim_t claim)
{
    struct array_store *store = store_create(claim);
    if (store == NULL)
        return NULL;
    store->listener = (struct change_listener){.calls = &calls};
    return &store->listener;
}

claim_status store_of_claim(claim_t claim, struct array_store **out)
{
    struct change_listener *listener = NULL;
    const claim_status status = listener_attach(claim, &calls, create_listener, &listener);
    *out = (struct array_store *)listener;
    return status;
}

claim_status store_lock_array(claim_array handle, struct array_store **store, struct array **array)
{
    claim_t claim;
    claim_status status = array_claim(handle, &claim);
    if (status == CLAIM_OK)
        status = store_of_claim(claim, store);
    if (status == CLAIM_OK)
        status = store_lock(*store, claim);
    if (status != CLAIM_OK)
        return status;
    *array = array_find(handle);
    if (*array != NULL)
        return CLAIM_OK;
    store_unlock(*store);
    return CLAIM_INVALID;
}
