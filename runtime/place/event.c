/* An event is a list of scopes, each of which gives up one count when it is posted. A wait is a
 * finish with such a count, and an activity that starts after events lies behind a scope with one
 * for each. The lists stay on the host that made the set, and other hosts send packets. */
#include "base/error.h"
#include "base/lock.h"
#include "net/call.h"
#include "net/host.h"
#include "net/link.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"
#include "runtime/place/send.h"
#include "runtime/place/standstill.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/queues.h"
#include "runtime/schedule/wake.h"

#include <claims/activity.h>
#include <stdlib.h>

enum { LOCK_STRIPES = 16 };

struct event_subscriber {
    struct event_subscriber *next;
    struct scope *scope; /* an address on `host` */
    unsigned host;
    bool is_allocated; /* if from another host; others lie in their waiter's memory */
};

static struct event_subscriber posted; /* stands for the list of an event that has been */

/* Recycled, so a look-up takes an event's lock and then checks the id. */
struct event_set {
    struct {
        _Alignas(CACHE_LINE) pthread_mutex_t lock;
    } stripes[LOCK_STRIPES];
    _Atomic uint64_t id; /* 0 while it is not live */
    size_t count;
    struct event_subscriber **lists;
    LIST_ENTRY(event_set) link;
    bool has_locks;
};

enum event_outcome {
    EVENT_POSTED,
    EVENT_UNKNOWN,
    EVENT_OUT_OF_RANGE,
    EVENT_POSTED_TWICE,
    EVENT_DESTROYED,
    EVENT_NEVER_POSTED,
    EVENT_NO_MEMORY,
};

static const char *const reasons[] = {
    [EVENT_UNKNOWN] = "the events have been destroyed, or the handle never named any",
    [EVENT_OUT_OF_RANGE] = "an event's index is not below the count of its set",
    [EVENT_POSTED_TWICE] = "an event was posted twice",
    [EVENT_DESTROYED] = "an event was destroyed while it was awaited",
    [EVENT_NEVER_POSTED] = "an awaited event can never be posted, because every activity waits",
    [EVENT_NO_MEMORY] = "there is no memory to wait for an event on another host",
};

static struct recycling sets = {.size = sizeof(struct event_set)};
static LIST_HEAD(, event_set) live_sets;
static bool is_watched;

static void forget_parent(void)
{
    LIST_INIT(&live_sets);
    is_watched = false;
}

PROCESS_LOCK(sets_lock, forget_parent);

struct event_reply {
    struct scope *scope;
    enum event_outcome outcome;
};

static void settle_here(struct event_reply reply)
{
    if (reply.outcome != EVENT_POSTED)
        scope_fail(reply.scope, reply.outcome == EVENT_NO_MEMORY ? CLAIM_NO_MEMORY : CLAIM_INVALID,
                   reasons[reply.outcome]);
    scope_leave(reply.scope);
}

static void on_reply(struct packet *packet)
{
    settle_here(*(const struct event_reply *)packet->head);
}

/* Give up one count of a scope on that host. */
static void settle(unsigned host, struct scope *scope, enum event_outcome outcome)
{
    const struct event_reply reply = {scope, outcome};
    if (host == host_self())
        settle_here(reply);
    else
        link_send(host, on_reply, &reply, sizeof reply, (struct payload){0});
}

/* Put the subscribers of `list` before those of `onto`, in reverse. */
static struct event_subscriber *reverse_onto(struct event_subscriber *list,
                                             struct event_subscriber *onto)
{
    while (list != NULL) {
        struct event_subscriber *first = list;
        list = first->next;
        first->next = onto;
        onto = first;
    }
    return onto;
}

static void settle_all(struct event_subscriber *list, enum event_outcome outcome)
{
    while (list != NULL) {
        const struct event_subscriber first = *list; /* its waiter may go at once */
        if (first.is_allocated)
            free(list);
        settle(first.host, first.scope, outcome);
        list = first.next;
    }
}

static pthread_mutex_t *lock_of(struct event_set *set, size_t index)
{
    return &set->stripes[index % LOCK_STRIPES].lock;
}

/* The event's set with its lock held; or NULL and why. */
static struct event_set *lock_event(claim_event event, enum event_outcome *outcome)
{
    struct event_set *set = handle_find(HANDLE_EVENTS, event.set.id);
    *outcome = EVENT_UNKNOWN;
    if (set == NULL)
        return NULL;
    pthread_mutex_lock(lock_of(set, event.index));
    if (atomic_load(&set->id) == event.set.id)
        *outcome = event.index < set->count ? EVENT_POSTED : EVENT_OUT_OF_RANGE;
    if (*outcome == EVENT_POSTED)
        return set;
    pthread_mutex_unlock(lock_of(set, event.index));
    return NULL;
}

static enum event_outcome post_here(claim_event event)
{
    enum event_outcome outcome = EVENT_POSTED;
    struct event_set *set = lock_event(event, &outcome);
    if (set == NULL)
        return outcome;
    struct event_subscriber *list = set->lists[event.index];
    set->lists[event.index] = &posted;
    pthread_mutex_unlock(lock_of(set, event.index));
    if (list == &posted)
        return EVENT_POSTED_TWICE;
    settle_all(reverse_onto(list, NULL), EVENT_POSTED); /* the oldest first */
    return EVENT_POSTED;
}

static void subscribe_here(claim_event event, struct event_subscriber *subscriber)
{
    enum event_outcome outcome = EVENT_POSTED;
    struct event_set *set = lock_event(event, &outcome);
    const bool waits = set != NULL && set->lists[event.index] != &posted;
    subscriber->next = waits ? set->lists[event.index] : NULL;
    if (waits)
        set->lists[event.index] = subscriber;
    if (set != NULL)
        pthread_mutex_unlock(lock_of(set, event.index));
    if (!waits)
        settle_all(subscriber, outcome);
}

struct event_request {
    claim_event event;
    struct scope *scope; /* of which the sender holds a count until the reply */
};

static void on_post(struct packet *packet)
{
    const struct event_request *request = packet->head;
    settle(packet->from, request->scope, post_here(request->event));
}

static void on_subscribe(struct packet *packet)
{
    const struct event_request *request = packet->head;
    struct event_subscriber *subscriber = malloc(sizeof *subscriber);
    if (subscriber == NULL) {
        settle(packet->from, request->scope, EVENT_NO_MEMORY);
        return;
    }
    *subscriber = (struct event_subscriber){NULL, request->scope, packet->from, true};
    subscribe_here(request->event, subscriber);
} // NOLINT(clang-analyzer-unix.Malloc): settle_all() frees it

static bool is_on_other_host(claim_events set)
{
    return handle_host(set.id) != host_self() && handle_host(set.id) < host_count();
}

static void send_request(packet_handler *handler, claim_event event, struct scope *scope)
{
    const struct event_request request = {event, scope};
    link_send(handle_host(event.set.id), handler, &request, sizeof request, (struct payload){0});
}

/* The caller has added a count to `scope`. `room` lasts until that is given up. */
static void subscribe(claim_event event, struct scope *scope, struct event_subscriber *room)
{
    *room = (struct event_subscriber){NULL, scope, host_self(), false};
    if (is_on_other_host(event.set))
        send_request(on_subscribe, event, scope);
    else
        subscribe_here(event, room);
}

void claim_event_post(claim_event event)
{
    const struct worker *self = activity_worker("claim_event_post");
    if (self == NULL) {
        finish_report(CLAIM_INVALID);
    } else if (is_on_other_host(event.set)) {
        scope_add(self->scope, 1);
        send_request(on_post, event, self->scope);
    } else {
        const enum event_outcome outcome = post_here(event);
        if (outcome != EVENT_POSTED)
            finish_report(FAIL(CLAIM_INVALID, "%s", reasons[outcome]));
    }
}

claim_status claim_event_wait(claim_event event)
{
    struct worker *self = activity_worker("claim_event_wait");
    if (self == NULL)
        return CLAIM_INVALID;
    worker_pass_boundary(self);
    struct scope *finish = finish_open(self);
    if (finish == NULL)
        return CLAIM_NO_MEMORY;
    struct event_subscriber room;
    scope_add(finish, 1);
    subscribe(event, finish, &room);
    return finish_close(self, finish);
}

struct event_gate {
    struct scope scope;
    struct message *message;
    struct event_subscriber rooms[];
};

static void gate_opened(struct scope *scope)
{
    struct event_gate *gate = (struct event_gate *)scope;
    struct message *message = gate->message;
    struct failure *failure = atomic_load(&scope->failure);
    free(gate);
    if (failure == NULL) {
        scheduler_enqueue(message);
        return;
    }
    atomic_store(&message->scope.failure, failure);
    scope_leave(&message->scope);
}

static claim_status start_after(const claim_event *events, size_t count,
                                const struct closure *closure)
{
    struct worker *self = activity_worker("claim_async_after");
    if (self == NULL || message_check("claim_async_after", closure) != CLAIM_OK)
        return CLAIM_INVALID;
    if ((events == NULL && count > 0) || count > INT32_MAX)
        return FAIL(CLAIM_INVALID, "claim_async_after was given no list of %zu events", count);
    struct scope *parent = message_parent(self);
    struct event_gate *gate = malloc(sizeof *gate + count * sizeof *gate->rooms);
    struct message *message = parent != NULL && gate != NULL
                                  ? message_prepare_hop(parent, worker_place(self), closure)
                                  : NULL;
    if (message == NULL) {
        free(gate);
        return FAIL_NO_MEMORY("an activity that starts after events");
    }
    place_hold(message->place);
    message->urgent = false;
    gate->message = message;
    gate->scope = (struct scope){.pending = (uint32_t)count + 1, .ended = gate_opened};
    for (size_t i = 0; i < count; i++)
        subscribe(events[i], &gate->scope, &gate->rooms[i]);
    scope_leave(&gate->scope);
    return CLAIM_OK; // NOLINT(clang-analyzer-unix.Malloc): gate_opened() frees it
}

void claim_async_after(const claim_event *events, size_t count, claim_fn *fn, const void *arg,
                       size_t size)
{
    finish_report(start_after(events, count, &(struct closure){fn, arg, size, NULL}));
}

/* Under `sets_lock`. */
static struct event_subscriber *take_subscribers(struct event_set *set,
                                                 struct event_subscriber *onto)
{
    for (size_t stripe = 0; stripe < LOCK_STRIPES; stripe++)
        pthread_mutex_lock(lock_of(set, stripe));
    for (size_t i = 0; i < set->count; i++) {
        if (set->lists[i] != &posted && set->lists[i] != NULL) {
            onto = reverse_onto(set->lists[i], onto);
            set->lists[i] = NULL;
        }
    }
    for (size_t stripe = 0; stripe < LOCK_STRIPES; stripe++)
        pthread_mutex_unlock(lock_of(set, stripe));
    return onto;
}

/* Only activities post, so once none can go on, no event ever will be. */
static void watch_for_standstill(void *arg)
{
    (void)arg;
    uint64_t last = 0;
    for (bool goes_on = true; goes_on;) {
        sleep_for(OVERDUE_NS);
        const bool stuck = process_stands_still(&last);
        struct event_subscriber *hopeless = NULL;
        process_lock(&sets_lock);
        for (struct event_set *set = stuck ? LIST_FIRST(&live_sets) : NULL; set != NULL;
             set = LIST_NEXT(set, link))
            hopeless = take_subscribers(set, hopeless);
        goes_on = is_watched = !LIST_EMPTY(&live_sets);
        process_unlock(&sets_lock);
        settle_all(hopeless, EVENT_NEVER_POSTED);
    }
}

/* Under `sets_lock`. */
static claim_status make_live(struct event_set *set, uint64_t *id)
{
    if (!is_watched && host_count() == 1) {
        const claim_status status = service_start(watch_for_standstill, NULL);
        if (status != CLAIM_OK)
            return status;
        is_watched = true;
    }
    const claim_status status = handle_open(HANDLE_EVENTS, set, id);
    if (status == CLAIM_OK) {
        atomic_store(&set->id, *id);
        LIST_INSERT_HEAD(&live_sets, set, link);
    }
    return status;
}

claim_status claim_events_create(size_t count, claim_events *out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "claim_events_create was given no place for the handle");
    /* The maker is likely to post, so no wait is hopeless while its thread can go on. */
    if (worker_adopt() == NULL)
        return CLAIM_NO_MEMORY;
    /* A sanitizer's calloc() ends the program if the size overflows. */
    struct event_subscriber **lists = count <= PTRDIFF_MAX / sizeof(void *)
                                          ? calloc(count > 0 ? count : 1, sizeof(void *))
                                          : NULL;
    struct event_set *set = lists != NULL ? recycle_take(&sets) : NULL;
    if (set == NULL) {
        free(lists);
        return FAIL(CLAIM_NO_MEMORY, "there is no memory for %zu events", count);
    }
    for (size_t stripe = 0; !set->has_locks && stripe < LOCK_STRIPES; stripe++)
        lock_init(lock_of(set, stripe));
    set->has_locks = true;
    set->count = count;
    set->lists = lists;
    process_lock(&sets_lock);
    const claim_status status = make_live(set, &out->id);
    process_unlock(&sets_lock);
    if (status != CLAIM_OK) {
        free(lists);
        recycle_give(&sets, set);
    }
    return status;
}

static claim_status destroy_here(void *arg)
{
    const claim_events *handle = arg;
    struct event_set *set = handle_find(HANDLE_EVENTS, handle->id);
    if (set == NULL || !handle_close(handle->id))
        return FAIL(CLAIM_INVALID, "%s", reasons[EVENT_UNKNOWN]);
    process_lock(&sets_lock);
    atomic_store(&set->id, 0);
    LIST_REMOVE(set, link);
    struct event_subscriber *waiting = take_subscribers(set, NULL);
    process_unlock(&sets_lock);
    free(set->lists);
    recycle_give(&sets, set);
    settle_all(waiting, EVENT_DESTROYED);
    return CLAIM_OK;
}

claim_status claim_events_destroy(claim_events events)
{
    return is_on_other_host(events)
               ? host_call(handle_host(events.id), destroy_here, &events, sizeof events)
               : destroy_here(&events);
}
