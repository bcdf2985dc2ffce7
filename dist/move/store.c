#include "dist/move/store.h"

#include "base/error.h"
#include "base/recycle.h"
#include "dist/move/pin_wait.h"
#include "runtime/schedule/wait_queue.h"

#include <search.h>
#include <stdlib.h>

static struct recycling stores = {.size = sizeof(struct store)};
static struct wait_queue unlocking;

static bool try_lock(void *arg)
{
    struct store *store = arg;
    return !atomic_load(&store->locked) && !atomic_exchange(&store->locked, true);
}

void store_lock_listener(struct store *store)
{
    if (!try_lock(store))
        wait_queue_wait(&unlocking, try_lock, store);
}

void store_unlock(struct store *store)
{
    roundup_clear(&store->roundup);
    for (; store->changing != NULL; store->changing = store->changing->next_changing) {
        free(store->changing->coming.shares);
        store->changing->coming = (struct place_list){0};
    }
    atomic_store(&store->locked, false);
    wait_queue_notify(&unlocking);
}

static void store_retreat(struct change_listener *listener)
{
    struct store *store = (struct store *)listener;
    store_lock_listener(store);
    while (!LIST_EMPTY(&store->families)) {
        struct array *array = LIST_FIRST(&store->families)->members;
        roundup_add(&store->roundup, array);
        roundup_take(&store->roundup, STEP_FREEZE_FOR_GOOD);
        store_remove(store, array);
    }
    free(store->roundup.summons);
    store->roundup = (struct roundup){0};
    atomic_store(&store->claim, 0);
    store_unlock(store);
    recycle_give(&stores, store);
}

static const struct listener_calls calls = {
    .order = store_order,
    .prepare = store_prepare,
    .commit = store_commit,
    .abort = store_abort,
    .retreat = store_retreat,
};

static struct change_listener *store_create(claim_t claim)
{
    struct store *store = recycle_take(&stores);
    if (store == NULL)
        return NULL;
    store->listener = (struct change_listener){.calls = &calls};
    atomic_store(&store->claim, claim.id);
    return &store->listener;
}

claim_status store_lock(claim_t claim, struct store **out)
{
    struct change_listener *listener;
    const claim_status status = listener_attach(claim, &calls, store_create, &listener);
    if (status != CLAIM_OK)
        return status;
    *out = (struct store *)listener;
    store_lock_listener(*out);
    if (atomic_load(&(*out)->claim) == claim.id)
        return CLAIM_OK;
    store_unlock(*out);
    return FAIL(CLAIM_INVALID, "the claim has retreated");
}

static claim_status check_not_held(const struct roundup *roundup)
{
    for (const struct wait_hold *hold = wait_holds_of_caller(); hold != NULL; hold = hold->next)
        for (size_t i = 0; i < roundup_count(roundup); i++)
            if (roundup->summons->arrays[i].id == hold->id)
                return FAIL(CLAIM_BUSY, "an array cannot move or end while the caller has it open, "
                                        "or is in a loop over it or an exchange of it");
    return CLAIM_OK;
}

/* With `*seized` false it has waited for long pins instead, and left the store unlocked. */
static claim_status try_to_seize(struct store *store, struct vigil *vigil, bool *seized)
{
    claim_status status = roundup_take(&store->roundup, STEP_FREEZE);
    *seized = status == CLAIM_OK;
    if (*seized)
        return status;
    roundup_take(&store->roundup, STEP_THAW);
    if (status == CLAIM_BUSY)
        status = vigil_prepare(vigil, &store->roundup);
    store_unlock(store);
    return status == CLAIM_OK ? vigil_keep(vigil) : status;
}

claim_status store_seize(claim_t claim, store_chooser *choose, void *arg, struct store **out)
{
    struct vigil vigil = {0};
    claim_status status = CLAIM_OK;
    for (bool seized = false; status == CLAIM_OK && !seized;) {
        status = store_lock(claim, out);
        if (status != CLAIM_OK)
            break;
        status = choose(*out, arg);
        if (status == CLAIM_OK)
            status = check_not_held(&(*out)->roundup);
        if (status == CLAIM_OK)
            status = try_to_seize(*out, &vigil, &seized);
        else
            store_unlock(*out);
    }
    vigil_finish(&vigil);
    return status;
}

struct subscription {
    claim_array array;
    unsigned host;
};

static claim_status subscribe(void *arg)
{
    const struct subscription *subscription = arg;
    claim_t claim;
    struct store *store;
    claim_status status = array_claim(subscription->array, &claim);
    if (status == CLAIM_OK)
        status = store_lock(claim, &store);
    if (status != CLAIM_OK)
        return status;
    struct array *array = array_find(subscription->array);
    status = array == NULL ? CLAIM_INVALID : roundup_introduce_to(array, subscription->host);
    store_unlock(store);
    return status;
}

claim_status array_subscribe(claim_array handle)
{
    struct subscription subscription = {handle, host_self()};
    return host_run(0, subscribe, &subscription, sizeof subscription);
}

static int compare_families(const void *a, const void *b)
{
    return pattern_compare_roots(a, b);
}

static void end_family(struct store *store, struct family *family)
{
    tdelete(family, &store->tree, compare_families);
    LIST_REMOVE(family, link);
    free(family->roll.shares);
    free(family);
}

/* The living family of a pattern, or a new one that has no member yet. */
static claim_status family_for(struct store *store, const struct pattern *pattern,
                               struct family **out)
{
    struct family **found = (struct family **)tfind(pattern, &store->tree, compare_families);
    struct family *family = *out = found != NULL ? *found : calloc(1, sizeof *family);
    if (found != NULL)
        return CLAIM_OK;
    if (family == NULL)
        return FAIL_NO_MEMORY("an array");
    family->pattern = *pattern;
    LIST_INSERT_HEAD(&store->families, family, link);
    const claim_status status =
        tsearch(family, &store->tree, compare_families) != NULL
            ? listener_places((claim_t){atomic_load(&store->claim)}, &family->roll)
            : FAIL_NO_MEMORY("an array");
    if (status != CLAIM_OK)
        end_family(store, family);
    return status;
}

static void join(struct store *store, struct family *family, struct array *array)
{
    if (family->members != NULL)
        family->members->link = &array->next;
    array->family = family;
    array->next = family->members;
    array->link = &family->members;
    family->members = array;
    store->arrays++;
}

claim_status store_add(struct store *store, const struct array_facts *facts,
                       const struct pattern *pattern, claim_array *out)
{
    struct family *family;
    claim_status status = roundup_reserve(&store->roundup, store->arrays + 1);
    if (status == CLAIM_OK)
        status = family_for(store, pattern, &family);
    if (status != CLAIM_OK)
        return status;
    struct array_facts own = *facts;
    own.stagger = storage_stagger(store->arrays_made++);
    struct array *array;
    status = array_begin((claim_array){0}, &own, layout_create(pattern, &family->roll), &array);
    if (status != CLAIM_OK) {
        if (family->members == NULL)
            end_family(store, family);
        return status;
    }
    join(store, family, array);
    *out = array_handle(array);
    status = roundup_introduce(array, array->now.layout);
    if (status != CLAIM_OK) {
        roundup_add(&store->roundup, array);
        roundup_take(&store->roundup, STEP_FREEZE_FOR_GOOD);
        store_remove(store, array);
    }
    return status;
}

void store_remove(struct store *store, struct array *array)
{
    roundup_take(&store->roundup, STEP_END);
    roundup_clear(&store->roundup);
    store->arrays--;
    struct family *family = array->family;
    *array->link = array->next;
    if (array->next != NULL)
        array->next->link = array->link;
    array_end(array);
    if (family->members == NULL)
        end_family(store, family);
}
