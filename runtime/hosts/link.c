#include "runtime/hosts/link.h"

#include "base/error.h"
#include "os-shim/sleep.h"
#include "runtime/hosts/service.h"
#include "runtime/seat.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>

/* The polling thread sleeps for a fraction of the time for which nothing has come. */
enum {
    QUIET_FRACTION = 8,
    EAGER_NS = 100000,         /* an answer is often this near, so it only yields */
    SHORTEST_SLEEP_NS = 20000, /* also while a body is on its way */
    BESIDE_WORKERS_NS = 1000000,
    LONGEST_SLEEP_NS = 10000000,
};

struct envelope {
    _Alignas(max_align_t) int32_t handler; /* its distance from link_send */
    uint16_t head_size, body_tag;
    uint64_t body_size;
};

const struct transport *_Atomic link_transport;

static _Atomic unsigned seated_workers;
static _Atomic unsigned pollers; /* so that a close can wait for them */
static _Atomic uint32_t body_count;
static atomic_bool had_traffic;
static atomic_bool poller_sleeps;
static _Atomic uint32_t poller_bell, poller_ended;

static void note_traffic(void)
{
    if (!atomic_load_explicit(&had_traffic, memory_order_relaxed))
        atomic_store(&had_traffic, true);
}

static bool workers_poll(void)
{
    return atomic_load(&seated_workers) > 0 && workers_spin;
}

static void rouse_poller(void)
{
    if (atomic_load(&poller_sleeps) && atomic_exchange(&poller_sleeps, false)) {
        atomic_fetch_add(&poller_bell, 1);
        wake_sleepers(&poller_bell, 1, WORD_PRIVATE);
    }
}

void link_worker_seated(void)
{
    atomic_fetch_add(&seated_workers, 1);
}

void link_worker_unseated(void)
{
    if (atomic_fetch_sub(&seated_workers, 1) == 1 && workers_spin)
        rouse_poller();
}

static bool goes_with_head(size_t head_size, size_t body_size)
{
    return body_size <= TRANSPORT_HEAD_BYTES - sizeof(struct envelope) - head_size;
}

bool payload_keep(struct payload *body, size_t head_size)
{
    if (body->to_free != NULL || goes_with_head(head_size, body->size))
        return true;
    body->to_free = malloc(body->size);
    if (body->to_free == NULL) {
        error_record("there is no memory for a message of %zu bytes", body->size);
        return false;
    }
    body->bytes = memcpy(body->to_free, body->bytes, body->size);
    return true;
}

void link_send(unsigned host, packet_handler *handler, const void *head, size_t head_size,
               struct payload body)
{
    const struct transport *transport = atomic_load(&link_transport);
    if (transport == NULL) {
        free(body.to_free); /* the job is ending, and nobody waits for this */
        return;
    }
    _Alignas(max_align_t) unsigned char bytes[TRANSPORT_HEAD_BYTES];
    struct envelope envelope = {
        .handler = (int32_t)((intptr_t)handler - (intptr_t)link_send),
        .head_size = (uint16_t)head_size,
        .body_size = body.size,
    };
    size_t size = sizeof envelope + head_size;
    if (head_size > 0)
        memcpy(bytes + sizeof envelope, head, head_size);
    if (!goes_with_head(head_size, body.size)) {
        envelope.body_tag = (uint16_t)(atomic_fetch_add(&body_count, 1) % TRANSPORT_TAGS + 1);
    } else if (body.size > 0) {
        memcpy(bytes + size, body.bytes, body.size);
        size += body.size;
    }
    memcpy(bytes, &envelope, sizeof envelope);

    transport->send(host, bytes, size);
    if (envelope.body_tag != 0)
        transport->send_body(host, envelope.body_tag, body.bytes, body.size, body.to_free);
    else
        free(body.to_free);
    note_traffic();
    if (!workers_poll())
        rouse_poller();
}

void packet_take_body(struct packet *packet, void *into)
{
    if (packet->body_tag != 0)
        packet->transport->receive_body(packet->from, packet->body_tag, into, packet->body_size,
                                        !workers_poll());
    else if (into != NULL && packet->body_size > 0)
        memcpy(into, packet->inline_body, packet->body_size);
    packet->body_tag = 0;
}

static bool receive_one(const struct transport *transport)
{
    _Alignas(max_align_t) unsigned char bytes[TRANSPORT_HEAD_BYTES];
    unsigned from = 0;
    if (transport->poll(bytes, &from) == 0)
        return false;
    struct envelope envelope;
    memcpy(&envelope, bytes, sizeof envelope);
    struct packet packet = {
        .transport = transport,
        .from = from,
        .head = bytes + sizeof envelope,
        .body_size = envelope.body_size,
        .inline_body = bytes + sizeof envelope + envelope.head_size,
        .body_tag = envelope.body_tag,
    };
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    packet_handler *handler = (packet_handler *)((intptr_t)link_send + envelope.handler);
    struct worker *self = this_worker;
    this_worker = &nobody;
    handler(&packet);
    this_worker = self;
    packet_take_body(&packet, NULL);
    note_traffic();
    return true;
}

bool link_poll_transport(void)
{
    /* A few pollers keep up with any transport. The rest stay off its cache lines. */
    enum { MOST_POLLERS = 4 };
    if (atomic_load_explicit(&pollers, memory_order_relaxed) >= MOST_POLLERS)
        return false;
    atomic_fetch_add(&pollers, 1);
    const struct transport *transport = atomic_load(&link_transport);
    const bool handled = transport != NULL && receive_one(transport);
    atomic_fetch_sub(&pollers, 1);
    return handled;
}

static int64_t sleep_for(const struct transport *transport, int64_t quiet_ns)
{
    const int64_t shortest = workers_poll() ? BESIDE_WORKERS_NS : SHORTEST_SLEEP_NS;
    const int64_t wanted = transport->is_sending() ? 0 : quiet_ns / QUIET_FRACTION;
    return wanted < shortest ? shortest : wanted > LONGEST_SLEEP_NS ? LONGEST_SLEEP_NS : wanted;
}

static void poll_with_back_off(void *arg)
{
    (void)arg;
    prctl(PR_SET_TIMERSLACK, 1000);
    int64_t last_traffic = clock_now_ns();
    for (const struct transport *transport; (transport = atomic_load(&link_transport)) != NULL;) {
        /* A test that brings a message in may report it only the next time. */
        if (receive_one(transport) || receive_one(transport))
            continue;
        const uint32_t rung = atomic_load(&poller_bell);
        atomic_store(&poller_sleeps, true);
        const int64_t now = clock_now_ns();
        if (atomic_exchange(&had_traffic, false))
            last_traffic = now;
        if (now - last_traffic < EAGER_NS && !workers_poll()) {
            atomic_store(&poller_sleeps, false);
            sched_yield();
        } else {
            sleep_on(&poller_bell, rung, sleep_for(transport, now - last_traffic), WORD_PRIVATE);
            atomic_store(&poller_sleeps, false);
        }
    }
    atomic_store(&poller_ended, 1);
    wake_sleepers(&poller_ended, 1, WORD_PRIVATE);
}

claim_status link_open(const struct transport *transport)
{
    atomic_store(&poller_ended, 0);
    atomic_store(&link_transport, transport);
    const claim_status status = service_start(poll_with_back_off, NULL);
    if (status != CLAIM_OK)
        atomic_store(&link_transport, NULL);
    return status;
}

void link_close(void)
{
    const struct transport *transport = atomic_load(&link_transport);
    while (transport->is_sending())
        if (!link_poll_transport())
            sched_yield();
    atomic_store(&link_transport, NULL);
    rouse_poller();
    while (atomic_load(&poller_ended) == 0)
        sleep_on(&poller_ended, 0, SLEEP_FOREVER, WORD_PRIVATE);
    while (atomic_load(&pollers) > 0)
        sched_yield();
}
