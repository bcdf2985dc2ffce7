/* Place-local storage. Host 0 has the original of each, and another host fetches a replica when it
 * first needs one. Values are made on first use, so nothing has to happen when a place arrives. */
#include "base/error.h"
#include "base/lock.h"
#include "base/sanitizer.h"
#include "base/sized.h"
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

/* A claim_local_spec in a form that can be sent to another host. */
struct local_description {
    uint64_t id;
    claim_t claim;
    uint64_t init, finish;
    size_t size, arg_size;
    void *pointer;      /* for an arg of size 0, valid on the host that it came from */
    unsigned from_host; /* of the creator; in a fetch, of the asker */
    _Alignas(max_align_t) unsigned char arg[];
};

/* Just before a value's bytes, so that it can be finished without its storage. */
struct value_header {
    _Alignas(CACHE_LINE) void (*finish)(void *value, void *arg);
    void *arg;
    struct value_header *next;
};

struct local_value {
    void *_Atomic ready;
    struct worker *_Atomic maker; /* while its init runs */
    claim_place place;
};

/* Records are recycled and never freed, so claim_local_get() may read `claim_id` and a value's
 * `ready` without a lock, if it checks the handle again afterwards. */
struct place_local {
    _Atomic uint64_t claim_id;
    struct local_value *values; /* by tile; kept when the record is recycled */
    unsigned tile_count;
    atomic_uint references; /* the handle's, and one for each thread that is making a value */
    struct local_description *description;
    claim_local_spec spec;
    struct wait_queue made;
    LIST_ENTRY(place_local) link;
    uint64_t replicas[HOST_WORDS]; /* on host 0: the hosts that have one */
};

/* The listener by which a claim's storage hears of places that leave and of the retreat. */
struct local_listener {
    struct change_listener listener;
    claim_t claim;
};

static struct recycling records = {.size = sizeof(struct place_local)};
static LIST_HEAD(, place_local) locals;

static void forget_parent(void)
{
    LIST_INIT(&locals);
}

/* Taken only to create and destroy storage and values, and never around the program's code. */
PROCESS_LOCK(locals_lock, forget_parent);

static size_t description_size(const struct local_description *description)
{
    return sizeof *description + description->arg_size;
}

static struct place_local *find_local(uint64_t id)
{
    struct place_local *local = handle_find(HANDLE_LOCAL, id);
    if (local == NULL)
        error_record("the place-local storage has been destroyed, or the handle never named any");
    return local;
}

static void release_local(struct place_local *local)
{
    if (atomic_fetch_sub(&local->references, 1) > 1)
        return;
    free(local->description);
    recycle_give(&records, local);
}

static claim_status build(const struct local_description *description, struct place_local **out)
{
    const struct machine *machine = NULL;
    const claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    struct place_local *local = recycle_take(&records);
    if (local == NULL)
        return FAIL_NO_MEMORY("place-local storage");
    atomic_store(&local->references, 1);
    if (local->values == NULL) {
        local->values = calloc(machine->tile_count, sizeof *local->values);
        local->tile_count = machine->tile_count;
    }
    local->description = malloc(description_size(description));
    if (local->values == NULL || local->description == NULL) {
        release_local(local);
        return FAIL_NO_MEMORY("place-local storage");
    }
    memcpy(local->description, description, description_size(description));
    memset(local->replicas, 0, sizeof local->replicas);
    atomic_store(&local->claim_id, description->claim.id);
    local->spec = (claim_local_spec){
        .size = description->size,
        .init = (claim_status(*)(void *, void *))function_import(description->init),
        .finish = (void (*)(void *, void *))function_import(description->finish),
        .arg = description->arg_size > 0 ? local->description->arg : description->pointer,
    };
    *out = local;
    if ((description->init == 0 || local->spec.init) &&
        (description->finish == 0 || local->spec.finish))
        return CLAIM_OK;
    release_local(local);
    return CLAIM_INVALID;
}

static struct value_header *header_of(void *value)
{
    return (struct value_header *)value - 1;
}

static void discard(struct value_header *header)
{
    if (header->finish != NULL)
        header->finish(header + 1, header->arg);
    free(header);
}

/* A host_fn, for the original and its replicas alike. */
static claim_status destroy(void *id)
{
    process_lock(&locals_lock);
    struct place_local *local = find_local(*(const uint64_t *)id);
    if (local != NULL) {
        handle_end(local->description->id);
        LIST_REMOVE(local, link);
    }
    process_unlock(&locals_lock);
    if (local == NULL)
        return CLAIM_INVALID;
    for (unsigned tile = 0; tile < local->tile_count; tile++)
        if (atomic_load(&local->values[tile].ready) != NULL)
            discard(header_of(atomic_exchange(&local->values[tile].ready, NULL)));
    for (unsigned host = 1; host < host_count(); host++)
        if (local->replicas[host / 64] >> host % 64 & 1)
            (void)host_run(host, destroy, id, sizeof(uint64_t));
    handle_free_slot(local->description->id);
    release_local(local);
    return CLAIM_OK;
}

claim_status claim_local_destroy(claim_local local)
{
    return host_run(0, destroy, &local.id, sizeof local.id);
}

static struct value_header *take_all_at(claim_place place)
{
    struct value_header *taken = NULL;
    struct value_header **end = &taken;
    process_lock(&locals_lock);
    for (struct place_local *local = LIST_FIRST(&locals); local != NULL;
         local = LIST_NEXT(local, link))
        for (struct local_value *value = local->values; value < local->values + local->tile_count;
             value++)
            if (atomic_load(&value->ready) != NULL && value->place.id == place.id) {
                *end = header_of(atomic_exchange(&value->ready, NULL));
                end = &(*end)->next;
            }
    process_unlock(&locals_lock);
    return taken;
}

static claim_status discard_at(void *place)
{
    for (struct value_header *each = take_all_at(*(const claim_place *)place), *next; each != NULL;
         each = next) {
        next = each->next;
        discard(each);
    }
    return CLAIM_OK;
}

static void on_left(struct change_listener *listener, claim_place place)
{
    (void)listener;
    (void)host_run(handle_host(place.id), discard_at, &place, sizeof place);
}

static uint64_t any_of_claim(claim_t claim)
{
    process_lock(&locals_lock);
    const struct place_local *local = LIST_FIRST(&locals);
    while (local != NULL && local->description->claim.id != claim.id)
        local = LIST_NEXT(local, link);
    const uint64_t id = local != NULL ? local->description->id : 0;
    process_unlock(&locals_lock);
    return id;
}

static void on_retreat(struct change_listener *listener)
{
    for (uint64_t id; (id = any_of_claim(((struct local_listener *)listener)->claim)) != 0;)
        (void)destroy(&id);
    free(listener);
}

static struct change_listener *create_listener(claim_t claim)
{
    struct local_listener *listener = malloc(sizeof *listener);
    if (listener == NULL)
        return NULL;
    listener->claim = claim;
    return &listener->listener;
}

static claim_status create(void *arg)
{
    static const struct listener_calls calls = {.left = on_left, .retreat = on_retreat};
    struct local_description *description = arg;
    struct change_listener *listener = NULL;
    struct place_local *local = NULL;
    claim_status status = listener_attach(description->claim, &calls, create_listener, &listener);
    if (status == CLAIM_OK)
        status = build(description, &local);
    if (status != CLAIM_OK)
        return status;
    /* With the claim's lock, a retreat either refuses us or finds the storage in the list. */
    struct claim *claim = lock_claim(description->claim);
    status = claim != NULL ? handle_open(HANDLE_LOCAL, local, &description->id) : CLAIM_INVALID;
    if (status == CLAIM_OK) {
        local->description->id = description->id;
        process_lock(&locals_lock);
        LIST_INSERT_HEAD(&locals, local, link);
        process_unlock(&locals_lock);
    } else {
        release_local(local);
    }
    if (claim != NULL)
        unlock_claim(claim);
    return status;
}

static claim_status create_from_spec(claim_t claim, const claim_local_spec *spec, claim_local *out)
{
    if (spec->size == 0 || spec->size > PTRDIFF_MAX || out == NULL ||
        spec->arg_size > PTRDIFF_MAX || (spec->arg == NULL && spec->arg_size > 0))
        return FAIL(CLAIM_INVALID, "place-local storage needs a size, the bytes that arg_size "
                                   "counts, and somewhere to put its handle");
    struct local_description *description = calloc(1, sizeof *description + spec->arg_size);
    if (description == NULL)
        return FAIL_NO_MEMORY("place-local storage");
    *description = (struct local_description){.claim = claim,
                                              .init = function_export((any_fn *)spec->init),
                                              .finish = function_export((any_fn *)spec->finish),
                                              .size = spec->size,
                                              .arg_size = spec->arg_size,
                                              .pointer = spec->arg_size == 0 ? spec->arg : NULL,
                                              .from_host = host_self()};
    if (spec->arg_size > 0)
        memcpy(description->arg, spec->arg, spec->arg_size);
    const claim_status status = host_call(0, create, description, description_size(description));
    out->id = description->id;
    free(description);
    return status;
}

/* On host 0. Gives as much of the description as the asker's `arg_size` has room for. */
static claim_status copy_description(void *arg)
{
    struct local_description *copy = arg;
    process_lock(&locals_lock);
    struct place_local *local = find_local(copy->id);
    if (local != NULL) {
        local->replicas[copy->from_host / 64] |= UINT64_C(1) << copy->from_host % 64;
        memcpy(copy, local->description, description_size(copy));
    }
    process_unlock(&locals_lock);
    return local != NULL ? CLAIM_OK : CLAIM_INVALID;
}

static struct place_local *fetch_replica(uint64_t id)
{
    struct local_description head = {.id = id, .from_host = host_self()};
    if (host_call(0, copy_description, &head, sizeof head) != CLAIM_OK)
        return NULL;
    struct local_description *whole = calloc(1, description_size(&head));
    if (whole == NULL) {
        error_record("there is no memory for place-local storage");
        return NULL;
    }
    *whole =
        (struct local_description){.id = id, .arg_size = head.arg_size, .from_host = host_self()};
    struct place_local *replica = NULL;
    const bool built = host_call(0, copy_description, whole, description_size(whole)) == CLAIM_OK &&
                       build(whole, &replica) == CLAIM_OK;
    free(whole);
    if (!built)
        return NULL;

    process_lock(&locals_lock);
    struct place_local *earlier = handle_find(HANDLE_LOCAL, id);
    if (earlier == NULL) {
        LIST_INSERT_HEAD(&locals, replica, link);
        handle_adopt(id, replica);
    }
    process_unlock(&locals_lock);
    if (earlier == NULL)
        return replica;
    release_local(replica);
    return earlier;
}

static bool become_maker(void *arg)
{
    struct local_value *value = arg;
    struct worker *none = NULL;
    return atomic_compare_exchange_strong(&value->maker, &none, this_worker);
}

/* In cache lines of its own, first touched by a core of its place. */
static void *make(const struct place_local *local)
{
    const claim_local_spec *spec = &local->spec;
    if (local->description->pointer != NULL && local->description->from_host != host_self()) {
        error_record("the arg of place-local storage is a pointer of another process; give it an "
                     "arg_size");
        return NULL;
    }
    const size_t size = (spec->size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    struct value_header *header = aligned_alloc(CACHE_LINE, sizeof *header + size);
    if (header == NULL) {
        error_record("there is no memory for %zu bytes of place-local storage", spec->size);
        return NULL;
    }
    *header = (struct value_header){spec->finish, spec->arg, NULL};
    void *value = memset(header + 1, 0, size);
    const claim_status status = spec->init != NULL ? spec->init(value, spec->arg) : CLAIM_OK;
    if (status == CLAIM_OK)
        return value;
    free(header);
    error_record("the init of place-local storage returned %s", claim_status_name(status));
    return NULL;
}

/* Returns the value; or discards it and returns NULL, if the storage was destroyed during its init.
 */
static void *publish(uint64_t id, struct local_value *value, void *bytes)
{
    process_lock(&locals_lock);
    const bool lives = find_local(id) != NULL;
    if (lives) {
        value->place = claim_here();
        note_release(&value->ready);
        atomic_store(&value->ready, bytes);
    }
    process_unlock(&locals_lock);
    if (!lives)
        discard(header_of(bytes));
    return lives ? bytes : NULL;
}

static void *make_once(struct place_local *local, struct local_value *value)
{
    if (atomic_load(&value->maker) == this_worker) {
        error_record("the init of place-local storage asked for its own value");
        return NULL;
    }
    wait_queue_wait_for(&local->made, 0, wait_id_of(value), become_maker, value);
    void *ready = atomic_load(&value->ready);
    note_acquire(&value->ready);
    if (ready == NULL) {
        struct wait_hold making;
        wait_hold_add(&making, wait_id_of(value), 0);
        void *bytes = make(local);
        ready = bytes != NULL ? publish(local->description->id, value, bytes) : NULL;
        wait_hold_remove(making.id, 0);
    }
    atomic_store(&value->maker, NULL);
    wait_queue_notify(&local->made);
    return ready;
}

static void *get_first_time(uint64_t id, unsigned tile)
{
    process_lock(&locals_lock);
    struct place_local *local = find_local(id);
    if (local != NULL)
        atomic_fetch_add(&local->references, 1);
    process_unlock(&locals_lock);
    if (local == NULL)
        return NULL;
    void *ready = make_once(local, &local->values[tile]);
    release_local(local);
    return ready;
}

void *claim_local_get(claim_local local)
{
    const struct worker *self = activity_worker("claim_local_get");
    const struct place_local *found = self != NULL ? find_local(local.id) : NULL;
    if (found == NULL && self != NULL && host_self() != 0)
        found = fetch_replica(local.id);
    if (found == NULL)
        return NULL;
    const struct place *here = worker_place(self);
    const uint64_t claim_id = atomic_load(&found->claim_id);
    void *ready = atomic_load(&found->values[here->tile].ready);
    note_acquire(&found->values[here->tile].ready);
    if (find_local(local.id) == NULL)
        return NULL;
    if (claim_id != atomic_load(&atomic_load(&here->claim)->id)) {
        error_record("the place-local storage belongs to another claim");
        return NULL;
    }
    return ready != NULL ? ready : get_first_time(local.id, here->tile);
}

enum { LOCAL_SPEC_SIZE_0_2 = SIZE_THROUGH(claim_local_spec, arg_size) };

claim_status claim_local_create_sized(claim_t claim, const claim_local_spec *spec, size_t spec_size,
                                      claim_local *out)
{
    claim_local_spec own = {0};
    const claim_status status = spec == NULL ? CLAIM_OK
                                             : sized_read("claim_local_spec", LOCAL_SPEC_SIZE_0_2,
                                                          &own, sizeof own, spec, spec_size);
    return status == CLAIM_OK ? create_from_spec(claim, &own, out) : status;
}

#undef claim_local_create
claim_status claim_local_create(claim_t claim, const claim_local_spec *spec, claim_local *out)
{
    return claim_local_create_sized(claim, spec, LOCAL_SPEC_SIZE_0_2, out);
}
