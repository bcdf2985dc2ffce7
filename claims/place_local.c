/* Place-local storage. Host 0 has the original of each, and another host fetches a replica when it
 * first needs one. Values are made on first use, so nothing has to happen when a place arrives. */
#include "base/error.h"
#include "claims/claim.h"
#include "claims/listener.h"
#include "net/call.h"
#include "net/function.h"
#include "runtime/schedule/activity.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/schedule/wait_queue.h"

#include <claims/place.h>
#include <stdlib.h>

enum { HOST_WORDS = MOST_HOSTS / 64 };

/* A spec as it travels. */
struct recipe {
    uint64_t id;
    claim_t claim;
    uint64_t init, finish;
    size_t size, arg_size;
    void *pointer;      /* for an arg of size 0, valid on the host that it came from */
    unsigned from_host; /* of the creator; in a fetch, of the asker */
    _Alignas(max_align_t) unsigned char arg[];
};

/* Just before a value's bytes, so that it can be finished without its storage. */
struct wrapping {
    _Alignas(CACHE_LINE) void (*finish)(void *value, void *arg);
    void *arg;
    struct wrapping *next;
};

struct value {
    void *_Atomic ready;
    struct worker *_Atomic maker; /* while its init runs */
    claim_place place;
};

struct local {
    struct recipe *recipe;
    claim_local_spec spec;
    struct gate made;
    LIST_ENTRY(local) link;
    uint64_t replicas[HOST_WORDS]; /* on host 0: the hosts that have one */
    unsigned tile_count;
    struct value values[]; /* by tile */
};

/* Its listener, by which a claim's storage hears of places that leave and of the retreat. */
struct watch {
    struct listener listener;
    claim_t claim;
};

/* Taken only to create and destroy, and never around the program's code. */
static pthread_mutex_t locals_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, local) locals;

static size_t recipe_size(const struct recipe *recipe)
{
    return sizeof *recipe + recipe->arg_size;
}

static struct local *find_local(uint64_t id)
{
    struct local *local = handle_find(HANDLE_LOCAL, id);
    if (local == NULL)
        error_record("the place-local storage has been destroyed, or the handle never named any");
    return local;
}

static void free_local(struct local *local)
{
    free(local->recipe);
    free(local);
}

static claim_status build(const struct recipe *recipe, struct local **out)
{
    const struct machine *machine = NULL;
    const claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    struct local *local = calloc(1, sizeof *local + machine->tile_count * sizeof *local->values);
    if (local == NULL || (local->recipe = malloc(recipe_size(recipe))) == NULL) {
        free(local);
        return FAIL_NO_MEMORY("place-local storage");
    }
    memcpy(local->recipe, recipe, recipe_size(recipe));
    local->tile_count = machine->tile_count;
    local->spec = (claim_local_spec){
        .size = recipe->size,
        .init = (claim_status(*)(void *, void *))function_import(recipe->init),
        .finish = (void (*)(void *, void *))function_import(recipe->finish),
        .arg = recipe->arg_size > 0 ? local->recipe->arg : recipe->pointer,
    };
    *out = local;
    if ((recipe->init == 0 || local->spec.init) && (recipe->finish == 0 || local->spec.finish))
        return CLAIM_OK;
    free_local(local);
    return CLAIM_INVALID;
}

static struct wrapping *wrapping_of(void *value)
{
    return (struct wrapping *)value - 1;
}

static void discard(struct wrapping *wrapping)
{
    if (wrapping->finish != NULL)
        wrapping->finish(wrapping + 1, wrapping->arg);
    free(wrapping);
}

/* A host_fn, for the original and its replicas alike. */
static claim_status destroy(void *id)
{
    pthread_mutex_lock(&locals_lock);
    struct local *local = find_local(*(const uint64_t *)id);
    if (local != NULL) {
        handle_close(local->recipe->id);
        LIST_REMOVE(local, link);
    }
    pthread_mutex_unlock(&locals_lock);
    if (local == NULL)
        return CLAIM_INVALID;
    for (unsigned tile = 0; tile < local->tile_count; tile++)
        if (atomic_load(&local->values[tile].ready) != NULL)
            discard(wrapping_of(atomic_load(&local->values[tile].ready)));
    for (unsigned host = 1; host < host_count(); host++)
        if (local->replicas[host / 64] >> host % 64 & 1)
            (void)host_run(host, destroy, id, sizeof(uint64_t));
    free_local(local);
    return CLAIM_OK;
}

claim_status claim_local_destroy(claim_local local)
{
    return host_run(0, destroy, &local.id, sizeof local.id);
}

static struct wrapping *take_all_at(claim_place place)
{
    struct wrapping *taken = NULL;
    struct wrapping **end = &taken;
    pthread_mutex_lock(&locals_lock);
    for (struct local *local = LIST_FIRST(&locals); local != NULL; local = LIST_NEXT(local, link))
        for (struct value *value = local->values; value < local->values + local->tile_count;
             value++)
            if (atomic_load(&value->ready) != NULL && value->place.id == place.id) {
                *end = wrapping_of(atomic_exchange(&value->ready, NULL));
                end = &(*end)->next;
            }
    pthread_mutex_unlock(&locals_lock);
    return taken;
}

static claim_status discard_at(void *place)
{
    for (struct wrapping *each = take_all_at(*(const claim_place *)place), *next; each != NULL;
         each = next) {
        next = each->next;
        discard(each);
    }
    return CLAIM_OK;
}

static void on_left(struct listener *listener, claim_place place)
{
    (void)listener;
    (void)host_run(handle_host(place.id), discard_at, &place, sizeof place);
}

static uint64_t any_of_claim(claim_t claim)
{
    pthread_mutex_lock(&locals_lock);
    const struct local *local = LIST_FIRST(&locals);
    while (local != NULL && local->recipe->claim.id != claim.id)
        local = LIST_NEXT(local, link);
    const uint64_t id = local != NULL ? local->recipe->id : 0;
    pthread_mutex_unlock(&locals_lock);
    return id;
}

static void on_retreat(struct listener *listener)
{
    for (uint64_t id; (id = any_of_claim(((struct watch *)listener)->claim)) != 0;)
        (void)destroy(&id);
    free(listener);
}

static struct listener *create_watch(claim_t claim)
{
    struct watch *watch = malloc(sizeof *watch);
    if (watch == NULL)
        return NULL;
    watch->claim = claim;
    return &watch->listener;
}

static claim_status create(void *arg)
{
    static const struct listener_calls calls = {.left = on_left, .retreat = on_retreat};
    struct recipe *recipe = arg;
    struct listener *watch = NULL;
    struct local *local = NULL;
    claim_status status = listener_attach(recipe->claim, &calls, create_watch, &watch);
    if (status == CLAIM_OK)
        status = build(recipe, &local);
    if (status != CLAIM_OK)
        return status;
    /* With the claim's lock, a retreat either refuses us or finds the storage in the list. */
    struct claim *claim = lock_claim(recipe->claim);
    status = claim != NULL ? handle_open(HANDLE_LOCAL, local, &recipe->id) : CLAIM_INVALID;
    if (status == CLAIM_OK) {
        local->recipe->id = recipe->id;
        pthread_mutex_lock(&locals_lock);
        LIST_INSERT_HEAD(&locals, local, link);
        pthread_mutex_unlock(&locals_lock);
    } else {
        free_local(local);
    }
    if (claim != NULL)
        unlock_claim(claim);
    return status;
}

claim_status claim_local_create(claim_t claim, const claim_local_spec *spec, claim_local *out)
{
    if (spec == NULL || spec->size == 0 || spec->size > PTRDIFF_MAX || out == NULL ||
        spec->arg_size > PTRDIFF_MAX || (spec->arg == NULL && spec->arg_size > 0))
        return FAIL(CLAIM_INVALID, "place-local storage needs a size, the bytes that arg_size "
                                   "counts, and somewhere to put its handle");
    struct recipe *recipe = calloc(1, sizeof *recipe + spec->arg_size);
    if (recipe == NULL)
        return FAIL_NO_MEMORY("place-local storage");
    *recipe = (struct recipe){.claim = claim,
                              .init = function_export((any_fn *)spec->init),
                              .finish = function_export((any_fn *)spec->finish),
                              .size = spec->size,
                              .arg_size = spec->arg_size,
                              .pointer = spec->arg_size == 0 ? spec->arg : NULL,
                              .from_host = host_self()};
    if (spec->arg_size > 0)
        memcpy(recipe->arg, spec->arg, spec->arg_size);
    const claim_status status = host_call(0, create, recipe, recipe_size(recipe));
    out->id = recipe->id;
    free(recipe);
    return status;
}

/* On host 0. Gives as much of the recipe as the asker's `arg_size` has room for. */
static claim_status lend_recipe(void *arg)
{
    struct recipe *copy = arg;
    pthread_mutex_lock(&locals_lock);
    struct local *local = find_local(copy->id);
    if (local != NULL) {
        local->replicas[copy->from_host / 64] |= UINT64_C(1) << copy->from_host % 64;
        memcpy(copy, local->recipe, recipe_size(copy));
    }
    pthread_mutex_unlock(&locals_lock);
    return local != NULL ? CLAIM_OK : CLAIM_INVALID;
}

static struct local *fetch_replica(uint64_t id)
{
    struct recipe head = {.id = id, .from_host = host_self()};
    if (host_call(0, lend_recipe, &head, sizeof head) != CLAIM_OK)
        return NULL;
    struct recipe *whole = calloc(1, recipe_size(&head));
    if (whole == NULL) {
        error_record("there is no memory for place-local storage");
        return NULL;
    }
    *whole = (struct recipe){.id = id, .arg_size = head.arg_size, .from_host = host_self()};
    struct local *replica = NULL;
    const bool built = host_call(0, lend_recipe, whole, recipe_size(whole)) == CLAIM_OK &&
                       build(whole, &replica) == CLAIM_OK;
    free(whole);
    if (!built)
        return NULL;

    pthread_mutex_lock(&locals_lock);
    struct local *earlier = handle_find(HANDLE_LOCAL, id);
    if (earlier == NULL) {
        LIST_INSERT_HEAD(&locals, replica, link);
        handle_adopt(id, replica);
    }
    pthread_mutex_unlock(&locals_lock);
    if (earlier == NULL)
        return replica;
    free_local(replica);
    return earlier;
}

static bool become_maker(void *arg)
{
    struct value *value = arg;
    struct worker *none = NULL;
    return atomic_compare_exchange_strong(&value->maker, &none, this_worker);
}

/* In cache lines of its own, first touched by a core of its place. */
static void *make(const struct local *local)
{
    const claim_local_spec *spec = &local->spec;
    if (local->recipe->pointer != NULL && local->recipe->from_host != host_self()) {
        error_record("the arg of place-local storage is a pointer of another process; give it an "
                     "arg_size");
        return NULL;
    }
    const size_t size = (spec->size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    struct wrapping *wrapping = aligned_alloc(CACHE_LINE, sizeof *wrapping + size);
    if (wrapping == NULL) {
        error_record("there is no memory for %zu bytes of place-local storage", spec->size);
        return NULL;
    }
    *wrapping = (struct wrapping){spec->finish, spec->arg, NULL};
    void *value = memset(wrapping + 1, 0, size);
    const claim_status status = spec->init != NULL ? spec->init(value, spec->arg) : CLAIM_OK;
    if (status == CLAIM_OK)
        return value;
    free(wrapping);
    error_record("the init of place-local storage returned %s", claim_status_name(status));
    return NULL;
}

static void *get_first_time(struct local *local, struct value *value)
{
    if (atomic_load(&value->maker) == this_worker) {
        error_record("the init of place-local storage asked for its own value");
        return NULL;
    }
    stall_expect(stall_id_of(value));
    gate_wait(&local->made, become_maker, value);
    stall_expect(0);
    void *ready = atomic_load(&value->ready);
    if (ready == NULL) {
        value->place = claim_here();
        struct hold making;
        hold_add(&making, stall_id_of(value), 0);
        atomic_store(&value->ready, ready = make(local));
        hold_remove(making.id, 0);
    }
    atomic_store(&value->maker, NULL);
    gate_notify(&local->made);
    return ready;
}

void *claim_local_get(claim_local local)
{
    const struct worker *self = activity_worker("claim_local_get");
    struct local *found = self != NULL ? find_local(local.id) : NULL;
    if (found == NULL && self != NULL && host_self() != 0)
        found = fetch_replica(local.id);
    if (found == NULL)
        return NULL;
    if (found->recipe->claim.id != claim_current().id) {
        error_record("the place-local storage belongs to another claim");
        return NULL;
    }
    struct value *value = &found->values[worker_place(self)->tile];
    void *ready = atomic_load_explicit(&value->ready, memory_order_acquire);
    return ready != NULL ? ready : get_first_time(found, value);
}
