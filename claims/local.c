/* Place-local storage. */
#include "base/error.h"
#include "claims/claim.h"
#include "runtime/finish.h"

#include <claims/place.h>
#include <stdlib.h>

struct value {
    void *_Atomic ready;
    struct worker *_Atomic maker; /* while its init runs */
};

struct local {
    uint64_t id;
    claim_t claim;
    claim_local_spec spec;
    struct gate made;
    LIST_ENTRY(local) link;
    unsigned tile_count;
    struct value values[]; /* by tile */
};

/* A claim's storage. */
struct shelf {
    struct listener listener;
    LIST_HEAD(, local) locals;
};

/* For all shelves: it is taken only to create and destroy, and never around the program's code. */
static pthread_mutex_t shelves_lock = PTHREAD_MUTEX_INITIALIZER;

static void discard(const claim_local_spec *spec, void *value)
{
    if (value != NULL && spec->finish != NULL)
        spec->finish(value, spec->arg);
    free(value);
}

/* Under the lock, which it drops. */
static void destroy_and_unlock(struct local *local)
{
    handle_close(local->id);
    LIST_REMOVE(local, link);
    pthread_mutex_unlock(&shelves_lock);
    for (unsigned tile = 0; tile < local->tile_count; tile++)
        discard(&local->spec, atomic_load(&local->values[tile].ready));
    free(local);
}

static void *take_one_at(const struct shelf *shelf, claim_place place, claim_local_spec *spec)
{
    const unsigned tile = place_find(place)->tile;
    void *value = NULL;
    pthread_mutex_lock(&shelves_lock);
    for (struct local *local = LIST_FIRST(&shelf->locals); local != NULL && value == NULL;
         local = LIST_NEXT(local, link)) {
        value = atomic_exchange(&local->values[tile].ready, NULL);
        *spec = local->spec;
    }
    pthread_mutex_unlock(&shelves_lock);
    return value;
}

static void on_left(struct listener *listener, claim_place place)
{
    claim_local_spec spec;
    for (void *value; (value = take_one_at((struct shelf *)listener, place, &spec)) != NULL;)
        discard(&spec, value);
}

static void on_retreat(struct listener *listener)
{
    struct shelf *shelf = (struct shelf *)listener;
    pthread_mutex_lock(&shelves_lock);
    while (!LIST_EMPTY(&shelf->locals)) {
        destroy_and_unlock(LIST_FIRST(&shelf->locals)); // NOLINT(clang-analyzer-unix.Malloc)
        pthread_mutex_lock(&shelves_lock);
    }
    pthread_mutex_unlock(&shelves_lock);
    free(shelf);
}

static struct listener *create_shelf(claim_t claim)
{
    (void)claim;
    return calloc(1, sizeof(struct shelf));
}

claim_status claim_local_create(claim_t handle, const claim_local_spec *spec, claim_local *out)
{
    static const struct listener_calls calls = {.left = on_left, .retreat = on_retreat};
    if (spec == NULL || spec->size == 0 || spec->size > PTRDIFF_MAX || out == NULL)
        return FAIL(CLAIM_INVALID, "place-local storage needs a size, and a place for its handle");
    struct listener *shelf = NULL;
    claim_status status = listener_attach(handle, &calls, create_shelf, &shelf);
    if (status != CLAIM_OK)
        return status;
    /* The claim's lock keeps a retreat from freeing the shelf. */
    struct claim *claim = lock_claim(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    const unsigned tiles = claim->group.machine->tile_count;
    struct local *local = calloc(1, sizeof *local + tiles * sizeof *local->values);
    status = local != NULL ? handle_open(HANDLE_LOCAL, local, &local->id)
                           : FAIL_NO_MEMORY("place-local storage");
    if (status == CLAIM_OK) {
        local->claim = handle;
        local->spec = *spec;
        local->tile_count = tiles;
        out->id = local->id;
        pthread_mutex_lock(&shelves_lock);
        LIST_INSERT_HEAD(&((struct shelf *)shelf)->locals, local, link);
        pthread_mutex_unlock(&shelves_lock);
    } else {
        free(local);
    }
    unlock_claim(claim);
    return status;
}

static struct local *find_local(claim_local handle)
{
    struct local *local = handle_find(HANDLE_LOCAL, handle.id);
    if (local == NULL)
        error_record("the place-local storage has been destroyed, or the handle never named any");
    return local;
}

static bool become_maker(void *arg)
{
    struct value *value = arg;
    struct worker *none = NULL;
    return atomic_compare_exchange_strong(&value->maker, &none, this_worker);
}

/* In cache lines of its own, first touched by a core of its place. */
static void *make(const claim_local_spec *spec)
{
    const size_t size = (spec->size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    void *value = aligned_alloc(CACHE_LINE, size);
    if (value == NULL) {
        error_record("there is no memory for %zu bytes of place-local storage", spec->size);
        return NULL;
    }
    memset(value, 0, size);
    const claim_status status = spec->init != NULL ? spec->init(value, spec->arg) : CLAIM_OK;
    if (status == CLAIM_OK)
        return value;
    free(value);
    error_record("the init of place-local storage returned %s", claim_status_name(status));
    return NULL;
}

static void *get_first_time(struct local *local, struct value *value)
{
    if (atomic_load(&value->maker) == this_worker) {
        error_record("the init of place-local storage asked for its own value");
        return NULL;
    }
    gate_wait(&local->made, become_maker, value);
    void *ready = atomic_load(&value->ready);
    if (ready == NULL)
        atomic_store(&value->ready, ready = make(&local->spec));
    atomic_store(&value->maker, NULL);
    gate_notify(&local->made);
    return ready;
}

void *claim_local_get(claim_local handle)
{
    const struct worker *self = activity_worker("claim_local_get");
    struct local *local = self != NULL ? find_local(handle) : NULL;
    if (local == NULL)
        return NULL;
    if (local->claim.id != claim_current().id) {
        error_record("the place-local storage belongs to another claim");
        return NULL;
    }
    struct value *value = &local->values[worker_place(self)->tile];
    void *ready = atomic_load_explicit(&value->ready, memory_order_acquire);
    return ready != NULL ? ready : get_first_time(local, value);
}

claim_status claim_local_destroy(claim_local handle)
{
    pthread_mutex_lock(&shelves_lock);
    struct local *local = find_local(handle);
    if (local == NULL) {
        pthread_mutex_unlock(&shelves_lock);
        return CLAIM_INVALID;
    }
    destroy_and_unlock(local);
    return CLAIM_OK;
}
