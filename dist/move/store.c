#include "dist/move/store.h"

#include "base/error.h"
#include "base/recycle.h"
#include "dist/storage/remote_record.h"

#include <search.h>
#include <stdlib.h>

static struct recycling stores = {.size = sizeof(struct array_store)};

struct array_store *store_create(claim_t claim)
{
    struct array_store *store = recycle_take(&stores);
    if (store != NULL)
        atomic_store(&store->claim, claim.id);
    return store;
}

claim_status store_lock(struct array_store *store, claim_t claim)
{
    store_lock_take(&store->lock);
    if (atomic_load(&store->claim) == claim.id)
        return CLAIM_OK;
    store_unlock(store);
    return FAIL(CLAIM_INVALID, "the claim has retreated");
}

void store_unlock(struct array_store *store)
{
    batch_clear(&store->batch);
    for (; store->changing != NULL; store->changing = store->changing->next_changing) {
        free(store->changing->coming.shares);
        store->changing->coming = (struct place_list){0};
        store->changing->is_cut_anew = false;
    }
    store_lock_drop(&store->lock);
}

void store_destroy(struct array_store *store)
{
    store_lock_take(&store->lock);
    while (!LIST_EMPTY(&store->families)) {
        struct array *array = LIST_FIRST(&store->families)->members;
        batch_add(&store->batch, array);
        batch_take(&store->batch, STEP_FREEZE_FOR_GOOD);
        store_remove(store, array);
    }
    free(store->batch.message);
    store->batch = (struct array_batch){0};
    atomic_store(&store->claim, 0);
    store_unlock(store);
    recycle_give(&stores, store);
}

static int compare_families(const void *a, const void *b)
{
    return pattern_compare_roots(a, b);
}

static void end_family(struct array_store *store, struct array_family *family)
{
    tdelete(family, &store->tree, compare_families);
    LIST_REMOVE(family, link);
    free(family->places.shares);
    free(family->cut_by);
    free(family->stated_costs);
    free(family);
}

/* The living family of a pattern, or a new one that has no member yet. */
static claim_status family_for(struct array_store *store, const struct array_pattern *pattern,
                               struct array_family **out)
{
    struct array_family **found =
        (struct array_family **)tfind(pattern, &store->tree, compare_families);
    struct array_family *family = *out = found != NULL ? *found : calloc(1, sizeof *family);
    if (found != NULL)
        return CLAIM_OK;
    if (family == NULL)
        return FAIL_NO_MEMORY("an array");
    family->pattern = *pattern;
    LIST_INSERT_HEAD(&store->families, family, link);
    const claim_status status =
        tsearch(family, &store->tree, compare_families) != NULL
            ? listener_places((claim_t){atomic_load(&store->claim)}, &family->places)
            : FAIL_NO_MEMORY("an array");
    if (status != CLAIM_OK)
        end_family(store, family);
    return status;
}

static void join(struct array_store *store, struct array_family *family, struct array *array)
{
    if (family->members != NULL)
        family->members->link = &array->next;
    atomic_store(&array->lock, &store->lock);
    array->family = family;
    array->next = family->members;
    array->link = &family->members;
    family->members = array;
    store->arrays++;
}

claim_status store_add(struct array_store *store, const struct array_facts *facts,
                       const struct array_pattern *pattern, claim_array *out)
{
    struct array_family *family;
    claim_status status = batch_reserve(&store->batch, store->arrays + 1);
    if (status == CLAIM_OK)
        status = family_for(store, pattern, &family);
    if (status != CLAIM_OK)
        return status;
    struct array_facts own = *facts;
    own.stagger = own.is_snapshot ? SNAPSHOT_STAGGER : storage_stagger(store->arrays_made++);
    struct array *array;
    status = array_begin((claim_array){0}, &own,
                         layout_create_by_cost(pattern, &family->places, family->cut_by), &array);
    if (status != CLAIM_OK) {
        if (family->members == NULL)
            end_family(store, family);
        return status;
    }
    join(store, family, array);
    *out = array_handle(array);
    status = record_send(array, array->now.layout);
    if (status != CLAIM_OK) {
        batch_add(&store->batch, array);
        batch_take(&store->batch, STEP_FREEZE_FOR_GOOD);
        store_remove(store, array);
    }
    return status;
}

void store_drop_notice(struct array *array)
{
    if (array->notice != NULL && array->notice->is_due)
        LIST_REMOVE(array->notice, link);
    free(array->notice);
    array->notice = NULL;
}

void store_remove(struct array_store *store, struct array *array)
{
    batch_take(&store->batch, STEP_END);
    batch_clear(&store->batch);
    store->arrays--;
    store_drop_notice(array);
    struct array_family *family = array->family;
    *array->link = array->next;
    if (array->next != NULL)
        array->next->link = array->link;
    array_end(array);
    if (family->members == NULL)
        end_family(store, family);
}
