#include "net/link.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "base/spin.h"
#include "net/hooks.h"
#include "net/host.h"
#include "net/timing.h"
#include "os-shim/affinity.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"

#include <stdlib.h>

/* The polling thread sleeps for a fraction of the time for which nothing has come. */
enum { QUIET_FRACTION = 8 };

struct packet_header {
    _Alignas(max_align_t) int32_t handler; /* its distance from link_send */
    uint32_t body_number;
    uint64_t head_size : 16, body_size : 48;
};

_Static_assert(sizeof(struct packet_header) + PACKET_HEAD_BYTES + ERROR_CAPACITY <=
                   TRANSPORT_SHORT_HEAD_BYTES,
               "an error message goes with its head, so that nobody has to keep it");

enum poller_state { POLLER_AWAKE, POLLER_SLEEPS_BRIEFLY, POLLER_SLEEPS_LONG };

const struct transport *_Atomic link_transport;

static _Atomic unsigned running_workers, alerts;
static _Atomic uint32_t body_count;
static atomic_bool had_traffic, worker_polled; /* since the polling thread last looked */
static _Atomic uint32_t poller_state, poller_runs;
static _Atomic uint32_t
    spread_state; /* the highest interrupt_state that all hosts have been sent */

/* Reads first, so that a flag that is already set costs no cache miss on other cores. */
static void raise_flag(atomic_bool *flag)
{
    if (!atomic_load(flag))
        atomic_store(flag, true);
}

/* Reads `ended` first, as both only grow. */
static uint64_t cost_under_way(const struct transport *transport)
{
    const uint64_t ended = atomic_load(&transport->sent->ended);
    return atomic_load(&transport->sent->begun) - ended;
}

static bool workers_poll(void)
{
    return atomic_load(&running_workers) > 0 && workers_spin;
}

static void wake_poller(enum poller_state from)
{
    if (atomic_load(&poller_state) >= from &&
        atomic_exchange(&poller_state, POLLER_AWAKE) != POLLER_AWAKE)
        wake_sleepers(&poller_state, 1, WORD_PRIVATE);
}

void link_worker_starts(void)
{
    atomic_fetch_add(&running_workers, 1);
}

void link_worker_stops(void)
{
    raise_flag(&worker_polled);
    if (atomic_fetch_sub(&running_workers, 1) == 1 && workers_spin)
        wake_poller(POLLER_SLEEPS_BRIEFLY);
}

void host_stay_alert(bool alert)
{
    if (alert)
        atomic_fetch_add(&alerts, 1);
    else
        atomic_fetch_sub(&alerts, 1);
}

static bool fits(size_t head_size, size_t body_size, size_t room)
{
    return body_size <= room - sizeof(struct packet_header) - head_size;
}

bool payload_keep(struct payload *body, size_t head_size)
{
    if (body->to_free != NULL || fits(head_size, body->size, TRANSPORT_SHORT_HEAD_BYTES))
        return true;
    body->to_free = malloc(body->size);
    if (body->to_free == NULL) {
        error_record("there is no memory for a message of %zu bytes", body->size);
        return false;
    }
    body->bytes = memcpy(body->to_free, body->bytes, body->size);
    return true;
}

_Thread_local uint64_t link_bytes_of_thread __attribute__((tls_model("initial-exec")));

/* Once the sends that have ended come to this, all that this thread has lent is its own again. */
static _Thread_local uint64_t lent_by_thread __attribute__((tls_model("initial-exec")));

void link_send(unsigned host, packet_handler *handler, const void *head, size_t head_size,
               struct payload body)
{
    const struct transport *transport = atomic_load(&link_transport);
    if (transport == NULL) {
        free(body.to_free); /* the job is ending, and nobody waits for this */
        return;
    }
    link_bytes_of_thread += head_size + body.size;
    struct {
        struct packet_header header;
        unsigned char head[PACKET_HEAD_BYTES];
    } packet;
    const bool goes_with_head =
        fits(head_size, body.size, TRANSPORT_SHORT_HEAD_BYTES) ||
        (fits(head_size, body.size, TRANSPORT_HEAD_BYTES) && transport->takes_long_head(host));
    const uint32_t number = goes_with_head ? 0 : atomic_fetch_add(&body_count, 2) | 1;
    packet.header = (struct packet_header){
        .handler = (int32_t)((intptr_t)handler - (intptr_t)link_send),
        .body_number = number,
        .head_size = (uint16_t)head_size,
        .body_size = body.size & ((UINT64_C(1) << 48) - 1),
    };
    if (head_size > 0)
        memcpy(packet.head, head, head_size);

    transport->send(host, &packet, sizeof packet.header + head_size, number, body);
    if (!goes_with_head && body.to_free == NULL)
        lent_by_thread = atomic_load(&transport->sent->begun);
    raise_flag(&had_traffic);
    if (!workers_poll())
        wake_poller(POLLER_SLEEPS_BRIEFLY);
    else if (cost_under_way(transport) > 0)
        wake_poller(POLLER_SLEEPS_LONG); /* the sender may go on to compute */
}

void packet_take_body(struct packet *packet, void *into)
{
    if (packet->body_number != 0)
        packet->transport->receive_body(packet->from, packet->body_number, into, packet->body_size,
                                        !workers_poll());
    else if (into != NULL && packet->body_size > 0)
        memcpy(into, packet->inline_body, packet->body_size);
    packet->body_number = 0;
}

/* The polling worker may be inside a call that has already failed, so keep its error message. */
static void run_handler(packet_handler *handler, struct packet *packet)
{
    char message[ERROR_CAPACITY];
    error_save(message);
    net_hooks->handle(handler, packet);
    error_restore(message);
}

static bool receive(const struct transport *transport, bool handles)
{
    unsigned from = 0;
    unsigned char *bytes = transport->poll(&from, !handles);
    if (bytes == NULL)
        return false;
    struct packet_header header;
    memcpy(&header, bytes, sizeof header);
    struct packet packet = {
        .transport = transport,
        .from = from,
        .head = bytes + sizeof header,
        .body_size = header.body_size,
        .inline_body = bytes + sizeof header + header.head_size,
        .body_number = header.body_number,
    };
    if (handles) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        run_handler((packet_handler *)((intptr_t)link_send + header.handler), &packet);
    packet_take_body(&packet, NULL);
    transport->release(bytes);
    raise_flag(&had_traffic);
    return true;
}

bool link_poll_transport(void)
{
    raise_flag(&worker_polled);
    const struct transport *transport = atomic_load(&link_transport);
    return transport != NULL && receive(transport, true);
}

static void await_sends(uint64_t total)
{
    enum { POLLS_PER_YIELD = 256 };
    unsigned polls = 0;
    for (const struct transport *transport; (transport = atomic_load(&link_transport)) != NULL &&
                                            atomic_load(&transport->sent->ended) < total;)
        if (!link_poll_transport() && (!workers_spin || ++polls % POLLS_PER_YIELD == 0))
            yield_cpu();
}

void link_await_room(void)
{
    const struct transport *transport = atomic_load(&link_transport);
    const uint64_t begun = transport != NULL ? atomic_load(&transport->sent->begun) : 0;
    if (begun > LINK_MOST_UNDER_WAY)
        await_sends(begun - LINK_MOST_UNDER_WAY);
}

void link_await_lent(void)
{
    await_sends(lent_by_thread);
}

static void (*_Atomic watcher)(void);

void link_set_watcher(void (*look)(void))
{
    atomic_store(&watcher, look);
}

static void watch_if_due(int64_t *due_ns)
{
    void (*look)(void) = atomic_load(&watcher);
    if (look == NULL || clock_coarse_ns() < *due_ns)
        return;
    *due_ns = clock_coarse_ns() + IDLE_POLL_NS - SLACK_NS;
    look();
}

/* What the polling thread computes its next sleep from. */
struct poll_history {
    int64_t last_traffic, last_work;
    unsigned unaided; /* polls that found packets, since a worker last polled */
};

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    if (value < least)
        return least;
    return value > most ? most : value;
}

/* Returns 0 to only yield. While workers poll too, this thread sleeps longer, since it takes a core
 * from one of them. That does not apply if they are all computing while packets keep coming. */
static int64_t next_sleep(const struct transport *transport, struct poll_history *history,
                          bool handled)
{
    const int64_t now = clock_now_ns();
    if (atomic_exchange(&had_traffic, false))
        history->last_traffic = now;
    const bool aided = atomic_exchange(&worker_polled, false);
    history->unaided = aided ? 0 : history->unaided + handled;
    if (aided || atomic_load(&running_workers) > 0)
        history->last_work = now;
    const int64_t quiet = now - history->last_traffic;
    if (quiet < REPLY_NS && !workers_poll())
        return 0;
    const int64_t shortest =
        workers_poll() && history->unaided < 2 ? BUSY_POLL_NS : THREAD_SWITCH_NS;
    const int64_t idle = atomic_load(&alerts) > 0 ? REPLY_NS : IDLE_POLL_NS;
    /* A large body is sent only during polls. */
    const int64_t longest = cost_under_way(transport) > 0 || shortest > idle ? shortest : idle;
    /* On a host where no worker has run for long, packets come singly, so back off faster. */
    const int64_t fraction = (now - history->last_work) / QUIET_FRACTION;
    const int64_t wanted = clamp(fraction, quiet / QUIET_FRACTION, quiet);
    return clamp(wanted, shortest, longest);
}

/* The state is set before the conditions for sleeping are read, so that no wake-up is lost. */
static void sleep_between_polls(const struct transport *transport, struct poll_history *history,
                                bool handled)
{
    uint32_t state = POLLER_SLEEPS_LONG;
    atomic_store(&poller_state, state);
    const int64_t duration = next_sleep(transport, history, handled);
    if (duration > 0 && duration <= BUSY_POLL_NS &&
        atomic_compare_exchange_strong(&poller_state, &state, POLLER_SLEEPS_BRIEFLY))
        state = POLLER_SLEEPS_BRIEFLY;
    if (duration > 0 && state != POLLER_AWAKE)
        sleep_on(&poller_state, state, duration, WORD_PRIVATE);
    atomic_store(&poller_state, POLLER_AWAKE);
    if (duration == 0)
        yield_cpu();
}

static void on_interrupt_state(struct packet *packet)
{
    const uint32_t state = *(const uint32_t *)packet->head;
    interrupt_raise(&spread_state, state);
    interrupt_raise(&interrupt_state, state);
}

/* The signal handler that calls claim_interrupt() cannot send, so the polling thread does. */
static void spread_interrupt(void)
{
    const uint32_t state = atomic_load(&interrupt_state);
    if (!interrupt_raise(&spread_state, state))
        return;
    for (unsigned host = 0; host < host_count(); host++)
        if (host != host_self())
            link_send(host, on_interrupt_state, &state, sizeof state, (struct payload){0});
}

static void poll_with_back_off(void *arg)
{
    const struct transport *transport = arg;
    service_wake_on_time();
    /* On another rank's core, this thread would wait behind the worker that spins for its reply. */
    affinity_unpin(pthread_self());
    struct poll_history history = {clock_now_ns(), clock_now_ns(), 0};
    int64_t next_watch_ns = 0;
    for (bool handled = false; atomic_load(&link_transport) != NULL;) {
        watch_if_due(&next_watch_ns);
        spread_interrupt();
        /* Poll twice: the MPI test that receives a message may report it only on the next call. */
        bool found = receive(transport, true);
        found = found || receive(transport, true);
        if (!found)
            sleep_between_polls(transport, &history, handled);
        handled = found;
    }
    atomic_store(&poller_runs, 0);
    wake_sleepers(&poller_runs, 1, WORD_PRIVATE);
}

claim_status link_open(const struct transport *transport)
{
    atomic_store(&poller_runs, 1);
    atomic_store(&link_transport, transport);
    const claim_status status = service_start(poll_with_back_off, (void *)transport);
    if (status != CLAIM_OK) {
        atomic_store(&link_transport, NULL);
        atomic_store(&poller_runs, 0);
    }
    return status;
}

static void drop_one(const struct transport *transport)
{
    receive(transport, false);
}

void link_close(const struct transport *transport)
{
    atomic_store(&link_transport, NULL);
    wake_poller(POLLER_SLEEPS_BRIEFLY);
    while (atomic_load(&poller_runs) != 0)
        sleep_on(&poller_runs, 1, SLEEP_FOREVER, WORD_PRIVATE);
    transport->close(drop_one);
}
