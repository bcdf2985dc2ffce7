/* Finish across hosts, after Dijkstra and Scholten (tests/models/finish.pml).
 *
 * The sender of an activity holds a count of its own scope until the receiver releases it. A host
 * has one proxy for each finish with work there. The activity that creates the proxy is released
 * when all that work has ended, and all that it sent on is released; any other is released at once.
 * So proxies form a tree under the finish, and a chain of hops (send.h) holds no memory. */
#include "runtime/place/remote_spawn.h"

#include "base/error.h"
#include "net/function.h"
#include "net/host.h"
#include "net/link.h"
#include "runtime/place/ancestry.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/queues.h"
#include "runtime/schedule/wake.h"

#include <stdlib.h>

enum { PROXY_BUCKETS = 61 };

/* A scope, anywhere. The pointer means something only on its host. */
struct scope_address {
    struct scope *scope;
    uint64_t host;
};

/* A pointer of the sender's, or NULL. */
union spawn_reply_to {
    void *result; /* where the closure's bytes go back to */
    struct start_observer *observer;
};

struct spawn_release {
    struct scope *scope;
    union spawn_reply_to reply_to;
    claim_status status;
    bool tells_observer;
};

/* What only a hop or a deep closure needs. All zeroes otherwise. */
struct spawn_extras {
    struct scope_address finish;
    claim_place fallback; /* or id 0 */
    uint64_t unpack, free_object;
};

/* The head of a packet. It ends with as much of the ancestry as there is, and then any extras. */
struct remote_spawn {
    struct scope *scope;
    union spawn_reply_to reply_to;
    claim_place place;
    uint64_t claim_id, fn;
    enum remote_entry entry;
    bool urgent, has_extras, has_observer;
    struct ancestry ancestry;
};

static size_t extras_offset(const struct remote_spawn *spawn)
{
    return offsetof(struct remote_spawn, ancestry) + ancestry_size(&spawn->ancestry);
}

static const struct spawn_extras *extras_of(const struct remote_spawn *spawn)
{
    static const struct spawn_extras none;
    return spawn->has_extras ? (const void *)((const char *)spawn + extras_offset(spawn)) : &none;
}

static struct spawn_release release_of(const struct remote_spawn *spawn)
{
    return (struct spawn_release){spawn->scope, spawn->reply_to, CLAIM_OK, false};
}

struct finish_proxy {
    struct proxy_scope top;
    struct scope_address finish;
    unsigned first_sender;
    struct spawn_release release;
    struct closure_message *copy; /* whose bytes go back */
    LIST_ENTRY(finish_proxy) link;
    uint64_t ancestry[]; /* a struct ancestry, cut short */
};

static struct proxy_bucket {
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    LIST_HEAD(, finish_proxy) proxies;
} buckets[PROXY_BUCKETS];

static struct proxy_bucket *bucket_of(struct scope_address finish)
{
    return &buckets[((uintptr_t)finish.scope / CACHE_LINE + finish.host) % PROXY_BUCKETS];
}

static void on_release(struct packet *packet)
{
    const struct spawn_release *release = packet->head;
    char why[ERROR_CAPACITY];
    packet_take_body(packet, release->status == CLAIM_OK ? release->reply_to.result : why);
    if (release->status != CLAIM_OK)
        scope_fail(release->scope, release->status, why);
    if (release->tells_observer)
        release->reply_to.observer->on_refusal(release->reply_to.observer, release->status, why);
    scope_leave(release->scope);
}

static void send_release(unsigned host, struct spawn_release release, claim_status status,
                         struct payload result)
{
    release.status = status;
    if (status != CLAIM_OK) {
        free(result.to_free);
        result = (struct payload){claim_error(), strlen(claim_error()) + 1, NULL};
    }
    link_send(host, on_release, &release, sizeof release, result);
}

static void proxy_ended(struct scope *scope)
{
    struct finish_proxy *proxy = (struct finish_proxy *)scope;
    if (proxy->finish.scope != NULL) {
        struct proxy_bucket *bucket = bucket_of(proxy->finish);
        pthread_mutex_lock(&bucket->lock);
        LIST_REMOVE(proxy, link);
        pthread_mutex_unlock(&bucket->lock);
    }
    struct closure_message *copy = proxy->copy;
    send_release(proxy->first_sender, proxy->release, scope_take_failure(scope),
                 copy != NULL ? (struct payload){copy->bytes, copy->size, copy}
                              : (struct payload){0});
    free(proxy);
}

/* The scope that stands for the finish on this host, with a count for the caller; or NULL. */
static struct scope *join_finish(struct scope_address finish)
{
    if (finish.scope == NULL)
        return NULL;
    if (finish.host == host_self()) {
        scope_add(finish.scope, 1); /* the sender's count keeps it open */
        return finish.scope;
    }
    struct proxy_bucket *bucket = bucket_of(finish);
    pthread_mutex_lock(&bucket->lock);
    struct finish_proxy *each = NULL;
    LIST_FOREACH (each, &bucket->proxies, link)
        if (each->finish.scope == finish.scope && each->finish.host == finish.host &&
            scope_add_unless_ended(&each->top.scope))
            break;
    pthread_mutex_unlock(&bucket->lock);
    return each != NULL ? &each->top.scope : NULL;
}

/* With a count for the caller. */
static struct finish_proxy *create_proxy(unsigned first_sender, const struct remote_spawn *spawn)
{
    const size_t size = ancestry_size(&spawn->ancestry);
    struct finish_proxy *proxy = malloc(sizeof *proxy + size);
    if (proxy == NULL)
        return NULL;
    proxy->top = (struct proxy_scope){{.pending = 1, .ended = proxy_ended},
                                      memcpy(proxy->ancestry, &spawn->ancestry, size)};
    proxy->finish = extras_of(spawn)->finish;
    proxy->first_sender = first_sender;
    proxy->release = release_of(spawn);
    proxy->copy = NULL;
    if (proxy->finish.scope != NULL) {
        struct proxy_bucket *bucket = bucket_of(proxy->finish);
        pthread_mutex_lock(&bucket->lock);
        LIST_INSERT_HEAD(&bucket->proxies, proxy, link);
        pthread_mutex_unlock(&bucket->lock);
    }
    return proxy;
}

/* If the activity goes to a background claim, a claim that waits for it lends its cores here. */
static void borrow_cores(struct closure_message *copy, const struct ancestry *ancestry)
{
    const struct local_claim *own = atomic_load(&copy->message.place->claim);
    if (atomic_load(&own->elasticity) != BACKGROUND)
        return;
    for (uint32_t i = 0; i < ancestry->count && copy->loan.lender == NULL; i++) {
        const struct local_claim *local = local_claim_find(ancestry->ids[i]);
        if (local == NULL || local == own || atomic_load(&local->place_count) == 0)
            continue;
        struct place *lender = local_claim_first_place(local);
        if (place_enter(lender, place_handle(lender).id))
            message_borrow(copy, lender);
    }
}

static claim_status enter(struct destination to, struct place **out)
{
    if (to.entry == ENTER_HELD) {
        place_hold(*out = place_find(to.place));
        return CLAIM_OK;
    }
    return to.entry == ENTER_CLAIM ? place_enter_home(to.place, out)
                                   : place_enter_from(to.claim_id, to.place, out);
}

static claim_status unwrap(struct packet *packet, struct place *place, struct closure_message **out)
{
    const struct remote_spawn *spawn = packet->head;
    const struct spawn_extras *extras = extras_of(spawn);
    claim_fn *fn = (claim_fn *)function_import(spawn->fn);
    const bool deep = extras->unpack != 0;
    claim_serializer serializer = {0};
    if (deep) {
        serializer.unpack = (void *(*)(const void *, size_t))function_import(extras->unpack);
        serializer.release = (void (*)(void *))function_import(extras->free_object);
    }
    if (fn == NULL || (deep && (serializer.unpack == NULL || serializer.release == NULL)))
        return CLAIM_INVALID;
    *out = closure_message_create(place, fn, packet->body_size, deep ? &serializer : NULL);
    if (*out == NULL)
        return CLAIM_NO_MEMORY;
    packet_take_body(packet, (*out)->bytes);
    return CLAIM_OK;
}

/* For a message whose place has left. It takes over the caller's count of `parent`. */
static void send_to_fallback(struct scope *parent, const struct remote_spawn *spawn,
                             struct closure_message *copy)
{
    const struct destination to = {extras_of(spawn)->fallback, spawn->claim_id, ENTER_PLACE};
    const claim_status status = remote_send_hop(
        parent, to, (claim_place){0}, &(struct closure){copy->fn, copy->bytes, copy->size, NULL});
    if (status != CLAIM_OK)
        scope_fail(parent, status, claim_error());
    free(copy);
    scope_leave(parent);
}

/* On success the sender is released, now or by the proxy. */
static claim_status start(unsigned sender, const struct remote_spawn *spawn,
                          struct closure_message *copy)
{
    const struct scope_address finish = extras_of(spawn)->finish;
    struct scope *parent = join_finish(finish);
    const bool joined = parent != NULL;
    if (!joined) {
        struct finish_proxy *proxy = create_proxy(sender, spawn);
        if (proxy == NULL) {
            free(copy);
            return FAIL_NO_MEMORY("an activity from another host");
        }
        copy->kept = !spawn->has_observer && spawn->reply_to.result != NULL;
        proxy->copy = copy->kept ? copy : NULL;
        parent = &proxy->top.scope;
    }
    if (copy->message.place != NULL) {
        closure_message_adopt(copy, parent, finish.scope != NULL);
        copy->message.urgent = spawn->urgent;
        borrow_cores(copy, &spawn->ancestry);
        scheduler_enqueue(&copy->message);
    } else {
        send_to_fallback(parent, spawn, copy);
    }
    if (joined)
        send_release(sender, release_of(spawn), CLAIM_OK, (struct payload){0});
    return CLAIM_OK;
}

/* Gives NULL if the activity must go on to another host. */
static claim_status enter_or_fall_back(const struct remote_spawn *spawn, struct place **out)
{
    const claim_status status =
        enter((struct destination){spawn->place, spawn->claim_id, spawn->entry}, out);
    const claim_place fallback = extras_of(spawn)->fallback;
    if (status == CLAIM_OK || fallback.id == 0)
        return status;
    *out = NULL;
    return handle_host(fallback.id) == host_self()
               ? place_enter_from(spawn->claim_id, fallback, out)
               : CLAIM_OK;
}

static void on_spawn(struct packet *packet)
{
    const struct remote_spawn *spawn = packet->head;
    struct place *place = NULL;
    struct closure_message *copy = NULL;
    claim_status status = enter_or_fall_back(spawn, &place);
    if (status == CLAIM_OK) {
        status = unwrap(packet, place, &copy);
        if (status == CLAIM_OK)
            status = start(packet->from, spawn, copy);
        if (status != CLAIM_OK && place != NULL)
            place_exit(place);
    }
    if (status != CLAIM_OK) {
        packet_take_body(packet, NULL);
        struct spawn_release release = release_of(spawn);
        release.tells_observer = spawn->has_observer;
        send_release(packet->from, release, status, (struct payload){0});
    }
}

claim_status remote_check(const struct closure *closure)
{
    if (closure->size == 0 && closure->serializer == NULL && closure->arg != NULL)
        return FAIL(CLAIM_INVALID, "a closure of size 0 passes a pointer, which means nothing in "
                                   "another process; pass the bytes, or NULL");
    return CLAIM_OK;
}

static claim_status pack(const struct closure *closure, struct spawn_extras *extras,
                         struct payload *out)
{
    const claim_serializer *serializer = closure->serializer;
    *out = (struct payload){closure->arg, closure->size, NULL};
    if (serializer == NULL)
        return remote_check(closure);
    extras->unpack = function_export((any_fn *)serializer->unpack);
    extras->free_object = function_export((any_fn *)serializer->release);
    const size_t size = serializer->pack(closure->arg, NULL, 0);
    void *bytes = malloc(size > 0 ? size : 1);
    if (bytes == NULL)
        return FAIL_NO_MEMORY("a deep copy of the closure");
    serializer->pack(closure->arg, bytes, size);
    *out = (struct payload){bytes, size, bytes};
    return CLAIM_OK;
}

static struct scope_address address_of(struct scope *scope)
{
    const struct finish_proxy *proxy = (const struct finish_proxy *)scope;
    if (scope->ended == proxy_ended)
        return proxy->finish;
    return (struct scope_address){scope, host_self()};
}

static claim_status send_spawn(struct scope *scope, struct destination to, claim_place fallback,
                               const struct closure *closure, void *result,
                               struct start_observer *observer, bool waits)
{
    if (handle_host(to.place.id) >= host_count())
        return FAIL(CLAIM_NO_SUCH_PLACE, "the handle names no place of this run");
    struct spawn_extras extras = {.fallback = fallback};
    struct payload body;
    const claim_status status = pack(closure, &extras, &body);
    if (status != CLAIM_OK)
        return status;
    const bool hop = !waits && to.entry == ENTER_PLACE && closure->serializer == NULL;
    if (hop)
        extras.finish = address_of(scope);

    struct {
        struct remote_spawn spawn;
        struct spawn_extras room;
    } head;
    struct remote_spawn *spawn = &head.spawn;
    ancestry_of_scope(scope, &spawn->ancestry);
    size_t size = extras_offset(spawn);
    spawn->has_extras = hop || closure->serializer != NULL;
    if (spawn->has_extras) {
        memcpy((char *)&head + size, &extras, sizeof extras);
        size += sizeof extras;
    }
    if (!waits && !payload_keep(&body, size))
        return CLAIM_NO_MEMORY;
    spawn->scope = scope;
    spawn->has_observer = observer != NULL;
    if (observer != NULL)
        spawn->reply_to.observer = observer;
    else
        spawn->reply_to.result = closure->size > 0 ? result : NULL;
    spawn->place = to.place;
    spawn->claim_id = to.claim_id;
    spawn->fn = function_export((any_fn *)closure->fn);
    spawn->entry = to.entry;
    spawn->urgent = message_count_in(scope) || to.entry == ENTER_HELD;
    link_send(handle_host(to.place.id), on_spawn, &head, size, body);
    return CLAIM_OK;
}

claim_status remote_call(struct destination to, const struct closure *closure, void *result)
{
    struct worker *self = worker_adopt();
    struct scope *finish = self != NULL ? finish_open(self) : NULL;
    if (finish == NULL)
        return CLAIM_NO_MEMORY;
    finish_report(send_spawn(finish, to, (claim_place){0}, closure, result, NULL, true));
    return finish_close(self, finish);
}

claim_status remote_send(struct destination to, const struct closure *closure)
{
    link_await_room();
    struct scope *scope = message_parent(this_worker);
    return scope != NULL ? send_spawn(scope, to, (claim_place){0}, closure, NULL, NULL, false)
                         : CLAIM_NO_MEMORY;
}

claim_status remote_send_hop(struct scope *parent, struct destination to, claim_place fallback,
                             const struct closure *closure)
{
    return send_spawn(parent, to, fallback, closure, NULL, NULL, false);
}

void remote_start(struct scope *finish, struct destination to, const struct closure *closure,
                  struct start_observer *observer)
{
    finish_report(send_spawn(finish, to, (claim_place){0}, closure, NULL, observer, true));
}
