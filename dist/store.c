#include "dist/store.h"

#include "base/error.h"
#include "dist/recycle.h"
#include "runtime/gate.h"

#include <stdlib.h>

static struct recycling stores = {.size = sizeof(struct store)};
static struct gate unlocking;

static bool try_lock(void *arg)
{
    struct store *store = arg;
    return !atomic_load(&store->locked) && !atomic_exchange(&store->locked, true);
}

void store_lock_listener(struct store *store)
{
    if (!try_lock(store))
        gate_wait(&unlocking, try_lock, store);
}

void store_unlock(struct store *store)
{
    atomic_store(&store->locked, false);
    gate_notify(&unlocking);
}

static void store_retreat(struct listener *listener)
{
    struct store *store = (struct store *)listener;
    store_lock_listener(store);
    while (store->families != NULL) {
        struct array *array = store->families->members;
        array_freeze_for_good(array);
        store_remove(store, array);
    }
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

static struct listener *store_create(claim_t claim)
{
    struct store *store = recycle_take(&stores);
    if (store == NULL)
        return NULL;
    store->listener = (struct listener){.calls = &calls};
    atomic_store(&store->claim, claim.id);
    return &store->listener;
}

claim_status store_lock(claim_t claim, struct store **out)
{
    struct listener *listener;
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

void store_choose(struct store *store, struct array *array)
{
    array->next_frozen = store->frozen;
    store->frozen = array;
}

static claim_status check_not_held(const struct array *list)
{
    for (const struct array *array = list; array != NULL; array = array->next_frozen)
        if (array_held_by_caller(array))
            return FAIL(CLAIM_BUSY, "an array cannot move or end while the caller has it open, or "
                                    "is in a loop over it");
    return CLAIM_OK;
}

claim_status store_seize(claim_t claim, store_chooser *choose, void *arg, struct store **out)
{
    for (;;) {
        claim_status status = store_lock(claim, out);
        if (status != CLAIM_OK)
            return status;
        struct store *store = *out;
        status = choose(store, arg);
        if (status == CLAIM_OK)
            status = check_not_held(store->frozen);
        uint64_t ticket = 0;
        if (status == CLAIM_OK && arrays_freeze(store->frozen, &ticket))
            return CLAIM_OK;
        store->frozen = NULL;
        store_release(store);
        if (status != CLAIM_OK)
            return status;
        arrays_await(ticket);
    }
}

void store_release(struct store *store)
{
    for (struct family *family = store->families; family != NULL; family = family->next) {
        free(family->coming.shares);
        family->coming = (struct roll){0};
    }
    arrays_thaw(store->frozen);
    store->frozen = NULL;
    store_unlock(store);
}

static void free_family(struct family *family)
{
    free(family->roll.shares);
    free(family);
}

/* The living family of a pattern, or a new one that is not in the store yet. */
static claim_status family_for(struct store *store, const struct pattern *pattern,
                               struct family **out)
{
    for (*out = store->families; *out != NULL; *out = (*out)->next)
        if (pattern_same_root(&(*out)->members->now.layout->pattern, pattern))
            return CLAIM_OK;
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return FAIL_NO_MEMORY("an array");
    const claim_status status = listener_roll((claim_t){atomic_load(&store->claim)}, &(*out)->roll);
    if (status != CLAIM_OK)
        free(*out);
    return status;
}

claim_status store_add(struct store *store, struct array *array, const struct pattern *pattern)
{
    struct family *family;
    claim_status status = family_for(store, pattern, &family);
    if (status != CLAIM_OK)
        return status;
    array->stagger = storage_stagger(store->arrays_made++);
    status = placement_create(pattern, &family->roll, array->element_size, array->stagger, NULL,
                              &array->now);
    if (status != CLAIM_OK) {
        if (family->members == NULL)
            free_family(family);
        return status;
    }
    if (family->members == NULL) {
        family->next = store->families;
        store->families = family;
    } else {
        family->members->link = &array->next;
    }
    array->family = family;
    array->next = family->members;
    array->link = &family->members;
    family->members = array;
    store_choose(store, array);
    return CLAIM_OK;
}

void store_remove(struct store *store, struct array *array)
{
    struct family *family = array->family;
    *array->link = array->next;
    if (array->next != NULL)
        array->next->link = array->link;
    array_end(array);
    if (family->members != NULL)
        return;
    struct family **link = &store->families;
    while (*link != family)
        link = &(*link)->next;
    *link = family->next;
    free_family(family);
}
