/* Finish across hosts, after Dijkstra and Scholten (tests/models/finish.pml).
 *
 * The sender of an activity holds a count of its own scope until the receiver releases it. A host
 * has one embassy for each finish with work there. The activity that founds the embassy is released
 * when all that work has ended, and all that it sent on is released; any other is released at once.
 * So embassies form a tree under the finish, and a chain of hops holds no memory. */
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

enum { EMBASSY_BUCKETS = 61 };

/* A scope, anywhere. The pointer means something only on its host. */
struct address {
    struct scope *scope;
    uint64_t host;
};

struct release {
    struct scope *scope;
    void *result; /* where the closure's bytes go back to, or NULL */
    claim_status status;
};

struct voyage {
    struct release release;
    struct address finish; /* for a hop; otherwise its scope is NULL */
    struct destination to;
    uint64_t fn, unpack, free_object;
    bool urgent;
    struct ancestry ancestry;
};

struct embassy {
    struct outpost outpost;
    struct address finish;
    unsigned founder;
    struct release release;
    struct parcel *parcel; /* whose bytes go back */
    LIST_ENTRY(embassy) link;
    struct ancestry ancestry;
};

static struct bucket {
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    LIST_HEAD(, embassy) embassies;
} buckets[EMBASSY_BUCKETS];

static struct bucket *bucket_of(struct address finish)
{
    return &buckets[((uintptr_t)finish.scope / CACHE_LINE + finish.host) % EMBASSY_BUCKETS];
}

static void on_release(struct packet *packet)
{
    const struct release *release = packet->head;
    char why[ERROR_CAPACITY];
    packet_take_body(packet, release->status == CLAIM_OK ? release->result : why);
    if (release->status != CLAIM_OK)
        scope_fail(release->scope, release->status, why);
    scope_leave(release->scope);
}

static void send_release(unsigned host, struct release release, claim_status status,
                         struct payload result)
{
    release.status = status;
    if (status != CLAIM_OK) {
        free(result.to_free);
        result = (struct payload){claim_error(), strlen(claim_error()) + 1, NULL};
    }
    link_send(host, on_release, &release, sizeof release, result);
}

static void embassy_ended(struct scope *scope)
{
    struct embassy *embassy = (struct embassy *)scope;
    if (embassy->finish.scope != NULL) {
        struct bucket *bucket = bucket_of(embassy->finish);
        pthread_mutex_lock(&bucket->lock);
        LIST_REMOVE(embassy, link);
        pthread_mutex_unlock(&bucket->lock);
    }
    struct parcel *parcel = embassy->parcel;
    send_release(embassy->founder, embassy->release, scope_take_failure(scope),
                 parcel != NULL ? (struct payload){parcel->bytes, parcel->size, parcel}
                                : (struct payload){0});
    free(embassy);
}

/* The scope that stands for the finish on this host, with a count for the caller; or NULL. */
static struct scope *join_finish(struct address finish)
{
    if (finish.scope == NULL)
        return NULL;
    if (finish.host == host_self()) {
        scope_add(finish.scope, 1); /* the sender's count keeps it open */
        return finish.scope;
    }
    struct bucket *bucket = bucket_of(finish);
    pthread_mutex_lock(&bucket->lock);
    struct embassy *each = NULL;
    LIST_FOREACH (each, &bucket->embassies, link)
        if (each->finish.scope == finish.scope && each->finish.host == finish.host &&
            scope_add_unless_ended(&each->outpost.scope))
            break;
    pthread_mutex_unlock(&bucket->lock);
    return each != NULL ? &each->outpost.scope : NULL;
}

/* With a count for the caller. */
static struct embassy *found_embassy(unsigned founder, const struct voyage *voyage)
{
    struct embassy *embassy = malloc(sizeof *embassy);
    if (embassy == NULL)
        return NULL;
    embassy->outpost = (struct outpost){{.pending = 1, .ended = embassy_ended}, &embassy->ancestry};
    embassy->finish = voyage->finish;
    embassy->founder = founder;
    embassy->release = voyage->release;
    embassy->parcel = NULL;
    memcpy(&embassy->ancestry, &voyage->ancestry, ancestry_size(&voyage->ancestry));
    if (voyage->finish.scope != NULL) {
        struct bucket *bucket = bucket_of(voyage->finish);
        pthread_mutex_lock(&bucket->lock);
        LIST_INSERT_HEAD(&bucket->embassies, embassy, link);
        pthread_mutex_unlock(&bucket->lock);
    }
    return embassy;
}

/* Whoever waits for this activity lends what it has on this host. */
static void borrow_cores(struct parcel *parcel, const struct ancestry *ancestry)
{
    const struct group *own = atomic_load(&parcel->message.place->group);
    if (atomic_load(&own->elasticity) != BACKGROUND)
        return;
    for (uint32_t i = 0; i < ancestry->count && parcel->loan.lender == NULL; i++) {
        const struct group *group = group_find(ancestry->ids[i]);
        if (group == NULL || group == own || atomic_load(&group->place_count) == 0)
            continue;
        struct place *lender = group_first_place(group);
        if (place_enter(lender, place_handle(lender).id))
            message_borrow(parcel, lender);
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

static claim_status unwrap(struct packet *packet, struct place *place, struct parcel **out)
{
    const struct voyage *voyage = packet->head;
    claim_fn *fn = (claim_fn *)function_import(voyage->fn);
    const claim_serializer serializer = {
        .unpack = (void *(*)(const void *, size_t))function_import(voyage->unpack),
        .release = (void (*)(void *))function_import(voyage->free_object),
    };
    const bool deep = voyage->unpack != 0;
    if (fn == NULL || (deep && (serializer.unpack == NULL || serializer.release == NULL)))
        return CLAIM_INVALID;
    *out = parcel_create(place, fn, packet->body_size, deep ? &serializer : NULL);
    if (*out == NULL)
        return CLAIM_NO_MEMORY;
    packet_take_body(packet, (*out)->bytes);
    return CLAIM_OK;
}

/* On success the sender is released, now or by the embassy. */
static claim_status start(unsigned sender, const struct voyage *voyage, struct parcel *parcel)
{
    struct scope *parent = join_finish(voyage->finish);
    const bool joined = parent != NULL;
    if (!joined) {
        struct embassy *embassy = found_embassy(sender, voyage);
        if (embassy == NULL) {
            free(parcel);
            return FAIL_NO_MEMORY("an activity from another host");
        }
        parcel->kept = voyage->release.result != NULL;
        embassy->parcel = parcel->kept ? parcel : NULL;
        parent = &embassy->outpost.scope;
    }
    parcel_adopt(parcel, parent, voyage->finish.scope != NULL);
    parcel->message.urgent = voyage->urgent;
    borrow_cores(parcel, &voyage->ancestry);
    crew_post(&parcel->message);
    if (joined)
        send_release(sender, voyage->release, CLAIM_OK, (struct payload){0});
    return CLAIM_OK;
}

static void on_voyage(struct packet *packet)
{
    const struct voyage *voyage = packet->head;
    struct place *place = NULL;
    struct parcel *parcel = NULL;
    claim_status status = enter(voyage->to, &place);
    if (status == CLAIM_OK) {
        status = unwrap(packet, place, &parcel);
        if (status == CLAIM_OK)
            status = start(packet->from, voyage, parcel);
        if (status != CLAIM_OK)
            place_exit(place);
    }
    if (status != CLAIM_OK) {
        packet_take_body(packet, NULL);
        send_release(packet->from, voyage->release, status, (struct payload){0});
    }
}

claim_status remote_check(const struct closure *closure)
{
    if (closure->size == 0 && closure->serializer == NULL && closure->arg != NULL)
        return FAIL(CLAIM_INVALID, "a closure of size 0 passes a pointer, which means nothing in "
                                   "another process; pass the bytes, or NULL");
    return CLAIM_OK;
}

static claim_status pack(const struct closure *closure, struct voyage *voyage, struct payload *out)
{
    const claim_serializer *serializer = closure->serializer;
    voyage->fn = function_export((any_fn *)closure->fn);
    voyage->unpack = voyage->free_object = 0;
    *out = (struct payload){closure->arg, closure->size, NULL};
    if (serializer == NULL)
        return remote_check(closure);
    voyage->unpack = function_export((any_fn *)serializer->unpack);
    voyage->free_object = function_export((any_fn *)serializer->release);
    const size_t size = serializer->pack(closure->arg, NULL, 0);
    void *bytes = malloc(size > 0 ? size : 1);
    if (bytes == NULL)
        return FAIL_NO_MEMORY("a deep copy of the closure");
    serializer->pack(closure->arg, bytes, size);
    *out = (struct payload){bytes, size, bytes};
    return CLAIM_OK;
}

static struct address address_of(struct scope *scope)
{
    const struct embassy *embassy = (const struct embassy *)scope;
    if (scope->ended == embassy_ended)
        return embassy->finish;
    return (struct address){scope, host_self()};
}

static claim_status depart(struct scope *scope, struct destination to,
                           const struct closure *closure, void *result, bool waits)
{
    if (handle_host(to.place.id) >= host_count())
        return FAIL(CLAIM_NO_SUCH_PLACE, "the handle names no place of this run");
    struct voyage voyage;
    struct payload body;
    const claim_status status = pack(closure, &voyage, &body);
    if (status != CLAIM_OK)
        return status;
    ancestry_of_scope(scope, &voyage.ancestry);
    const size_t size = offsetof(struct voyage, ancestry) + ancestry_size(&voyage.ancestry);
    if (!waits && !payload_keep(&body, size))
        return CLAIM_NO_MEMORY;

    const bool hop = !waits && to.entry == ENTER_PLACE && closure->serializer == NULL;
    voyage.release = (struct release){scope, closure->size > 0 ? result : NULL, CLAIM_OK};
    voyage.finish = hop ? address_of(scope) : (struct address){0};
    voyage.to = to;
    voyage.urgent = message_count_in(scope) || to.entry == ENTER_HELD;
    link_send(handle_host(to.place.id), on_voyage, &voyage, size, body);
    return CLAIM_OK;
}

claim_status remote_call(struct destination to, const struct closure *closure, void *result)
{
    struct worker *self = worker_adopt();
    struct scope *finish = self != NULL ? finish_open(self) : NULL;
    if (finish == NULL)
        return CLAIM_NO_MEMORY;
    finish_report(depart(finish, to, closure, result, true));
    return finish_close(self, finish);
}

claim_status remote_send(struct destination to, const struct closure *closure)
{
    struct scope *scope = message_parent(this_worker);
    return scope != NULL ? depart(scope, to, closure, NULL, false) : CLAIM_NO_MEMORY;
}

void remote_start(struct scope *finish, struct destination to, const struct closure *closure)
{
    finish_report(depart(finish, to, closure, NULL, true));
}
