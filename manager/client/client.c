#include "manager/client/client.h"

#include "manager/client/lineage.h"
#include "manager/protocol/descriptor.h"
#include "manager/protocol/profile.h"
#include "os-shim/affinity.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The coarse clock lags, and a change must be noticed within 100 ms. */
#define LOOK_INTERVAL_NS (95 * MILLISECONDS)
#define QUOTA_INTERVAL_NS (1 * SECONDS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int cancel_state; /* of the thread that has the lock */
static struct client *current, *inherited;

void client_lock(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_mutex_lock(&lock);
    cancel_state = state;
}

void client_unlock(void)
{
    const int state = cancel_state;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(state, NULL);
}

void client_wait(pthread_cond_t *condition, int64_t until_ns)
{
    const int state = cancel_state;
    const struct timespec until = {until_ns / SECONDS, until_ns % SECONDS};
    if (until_ns == NEVER)
        pthread_cond_wait(condition, &lock);
    else
        pthread_cond_timedwait(condition, &lock, &until);
    cancel_state = state;
}

bool client_send(struct client *client, struct channel *channel, const struct wire_buffer *messages)
{
    const int state = cancel_state;
    pthread_mutex_unlock(&lock);
    const bool sent = channel_send(channel, messages, -1);
    atomic_fetch_sub(&client->flushes, 1);
    pthread_mutex_lock(&lock);
    cancel_state = state;
    return sent;
}

enum reception client_receive(struct channel *channel)
{
    const int state = cancel_state;
    pthread_mutex_unlock(&lock);
    const enum reception reception = channel_receive(channel, true);
    pthread_mutex_lock(&lock);
    cancel_state = state;
    return reception;
}

/* The parent's connection must end when the parent does, and its shared page is not the child's. */
static void start_afresh_in_child(void)
{
    if (current != NULL) {
        if (current->channel != NULL)
            descriptor_close_if(current->channel->socket, current->channel->file);
        descriptor_close_if(current->shared_page_descriptor, current->shared_page_file);
        lineage_forget();
        usage_forget();
        handover_forget(current->machine->core_count);
        shared_page_disown(current->shared_page, current->machine->core_count);
        current->epoch++;
        current->parents = inherited;
        inherited = current;
        current = NULL;
    }
    client_unlock();
}

bool client_is_inherited(const struct client *client)
{
    return client != current;
}

static void destroy(struct client *client)
{
    if (client->shared_page != NULL)
        close(client->shared_page_descriptor);
    shared_page_unmap(client->shared_page, client->machine->core_count);
    hwloc_bitmap_free(client->cpus);
    hwloc_bitmap_free(client->seen_cpus);
    wire_release(&client->outbox);
    free(client);
}

static claim_status find_manager(struct client *client)
{
    enum manager_choice choice;
    claim_status status = address_choose(client->machine, &choice, &client->address);
    if (status != CLAIM_OK)
        return status;
    if (choice == MANAGER_PRIVATE)
        return private_link_open(client);
    status = socket_link_connect(client);
    if (status != CLAIM_OK || client->channel != NULL)
        return status;
    if (choice == MANAGER_NAMED)
        return FAIL(CLAIM_INVALID, "CLAIMS_MANAGER must be `private` or a manager's socket, and %s",
                    claim_error());
    return CLAIM_SYSTEM;
}

static claim_status start(struct client *client)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&client->answered, &monotonic);
    pthread_cond_init(&client->channel_changed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    client->words = set_words(client->machine->core_count);
    client->cpus = hwloc_bitmap_alloc();
    client->seen_cpus = hwloc_bitmap_alloc();
    if (client->cpus == NULL || client->seen_cpus == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    lineage_inherit(client->machine);
    client->quota = affinity_quota();
    client->next_quota_look = clock_coarse_ns() + QUOTA_INTERVAL_NS;
    claim_status status = affinity_allowed(client->cpus);
    if (status == CLAIM_OK)
        status = shared_page_create(client->machine->core_count, &client->shared_page_descriptor,
                                    &client->shared_page);
    if (status != CLAIM_OK)
        return status;
    client->shared_page_file = descriptor_file(client->shared_page_descriptor);
    return find_manager(client);
}

claim_status client_of_process(struct client **out)
{
    static bool handles_forks;
    if ((*out = current) != NULL)
        return CLAIM_OK;
    const struct machine *machine;
    claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    if (!handles_forks)
        handles_forks = pthread_atfork(client_lock, client_unlock, start_afresh_in_child) == 0;
    struct client *client = handles_forks ? calloc(1, sizeof *client) : NULL;
    if (client == NULL)
        return FAIL_NO_MEMORY("a connection to the manager");
    client->machine = machine;
    client->serial = inherited != NULL ? inherited->serial : 0;
    status = start(client);
    if (status == CLAIM_OK)
        *out = current = client;
    else
        destroy(client);
    return status;
}

struct wire_buffer *client_begin(struct client *client, enum wire_type type)
{
    wire_reset(&client->outbox);
    wire_begin(&client->outbox, type);
    return &client->outbox;
}

void client_tell(struct client *client)
{
    wire_end(&client->outbox);
    if (client->private_manager != NULL)
        private_link_tell(client);
    else
        socket_link_tell(client);
}

void client_look(struct client *client)
{
    const int64_t now = clock_coarse_ns();
    atomic_store_explicit(&client->next_look, now + LOOK_INTERVAL_NS, memory_order_relaxed);
    unsigned quota = client->quota;
    if (now >= client->next_quota_look) {
        client->next_quota_look = now + QUOTA_INTERVAL_NS;
        quota = affinity_quota();
    }
    hwloc_cpuset_t cpus = client->seen_cpus;
    if (affinity_allowed(cpus) != CLAIM_OK)
        return;
    const bool same_cpus = hwloc_bitmap_isequal(cpus, client->cpus);
    if (!same_cpus || now >= client->next_mend) {
        client->next_mend = now + LOOK_INTERVAL_NS;
        affinity_mend();
    }
    if (same_cpus && quota == client->quota)
        return;
    client->seen_cpus = client->cpus;
    client->cpus = cpus;
    client->quota = quota;
    atomic_fetch_add_explicit(&client->epoch, 1, memory_order_relaxed);
    struct wire_buffer *message = client_begin(client, WIRE_MASK);
    wire_put_cpus(message, cpus);
    wire_put_number(message, quota);
    client_tell(client);
}

static void put_holding(struct client *client, const struct holding *holding)
{
    wire_put_text(&client->outbox, holding->want->text);
    holding_put(&client->outbox, holding, client->words);
}

void client_write_greeting(struct client *client)
{
    struct wire_buffer *outbox = client_begin(client, WIRE_HELLO);
    profile_put(outbox, client->machine, client->cpus, client->quota);
    wire_end(outbox);
    const struct lease *lease;
    LIST_FOREACH (lease, &client->leases, link) {
        wire_begin(outbox, WIRE_RESUME);
        wire_put_number(outbox, lease->id);
        wire_put_number(outbox, lease->changing);
        put_holding(client, &lease->now);
        if (lease->changing)
            put_holding(client, &lease->before);
        wire_put_set(outbox, lease->idle_tiles, client->words);
        wire_end(outbox);
    }
    wire_begin(outbox, WIRE_READY);
    wire_end(outbox);
}

void client_write_call(struct client *client, const struct call *call)
{
    const struct lease_terms *terms = call->terms;
    struct wire_buffer *outbox = client_begin(client, terms != NULL ? WIRE_REQUEST : WIRE_OPEN);
    wire_put_number(outbox, call->tag);
    wire_put_number(outbox, (uint64_t)(clock_now_ns() - call->since));
    if (terms == NULL)
        wire_put_number(outbox, call->count);
    for (size_t i = 0; i < call->count; i++) {
        wire_put_number(outbox, call->leases[i]->id);
        wire_put_text(outbox, call->leases[i]->before.want->text);
    }
    if (terms != NULL) {
        wire_put_number(outbox, call->leases[0]->before.home_tile);
        wire_put_number(outbox, terms->favorite_core);
        wire_put_number(outbox, terms->sticky);
        wire_put_set(outbox, call->leases[0]->before.kept, client->words);
    }
    wire_end(outbox);
}

/* The runtime makes a place of each tile, and looks there for the home and for each core. */
static void read_holding(const struct client *client, struct wire_reader *message,
                         struct holding *holding)
{
    const struct machine *machine = client->machine;
    holding_get(message, holding, machine->core_count, machine->tile_count);
    message->failed |= !set_has(holding->tiles, holding->home_tile);
    SET_FOREACH (core, holding->cores, client->words)
        message->failed |= !set_has(holding->tiles, machine->cores[core].tile);
}

/* Done by whichever thread reads the answer, so that a greeting never leaves out a grant. */
static void take_grant(struct client *client, struct call *call, struct wire_reader *message)
{
    for (size_t i = 0; i < call->count; i++)
        read_holding(client, message, &call->leases[i]->before);
    if (message->failed) {
        call->status = CLAIM_SYSTEM;
        (void)snprintf(call->reason, sizeof call->reason, "the manager's grant is malformed");
        return;
    }
    usage_start(client);
    for (size_t i = 0; i < call->count; i++) {
        struct lease *lease = call->leases[i];
        holding_swap(&lease->now, &lease->before);
        lineage_note(client->machine, client->cpus, lease->now.cores);
        set_clear(lease->idle_tiles, client->words);
        lease->changing = call->terms != NULL;
        if (call->terms == NULL)
            LIST_INSERT_HEAD(&client->leases, lease, link);
    }
}

void client_take_answer(struct client *client, struct wire_reader *message)
{
    const uint64_t tag = wire_number(message);
    struct call *call;
    LIST_FOREACH (call, &client->calls, link)
        if (call->tag == tag && !call->done)
            break;
    if (call == NULL)
        return;
    if (message->type == WIRE_WAITING) {
        /* Once, whatever a successor says; but a stopped holder is news that the user can act on.
         */
        const bool names_stopped = wire_below(message, 2);
        if ((!call->in_line || (names_stopped && !call->knows_of_stop)) &&
            descriptor_takes_a_line(STDERR_FILENO))
            (void)dprintf(STDERR_FILENO, "%s: waiting for cores: %s\n",
                          program_invocation_short_name, wire_text(message));
        call->in_line = true;
        call->knows_of_stop |= names_stopped;
        return;
    }
    call->done = true;
    if (message->type == WIRE_GRANTED) {
        take_grant(client, call, message);
        return;
    }
    call->status = wire_below(message, CLAIM_FAILED);
    call->status = call->status != CLAIM_OK ? call->status : CLAIM_SYSTEM;
    const char *reason = wire_text(message);
    (void)snprintf(call->reason, sizeof call->reason, "%s",
                   reason[0] != '\0' ? reason : "the manager refused, and gave no reason");
}

claim_status client_call(struct client *client, struct call *call)
{
    call->tag = ++client->serial;
    call->since = clock_now_ns();
    call->done = call->in_line = call->knows_of_stop = false;
    call->status = CLAIM_OK;
    client_write_call(client, call);
    if (client->outbox.failed)
        return FAIL_NO_MEMORY("a request");
    if (wire_size(&client->outbox) > LIMIT_MESSAGE_BYTES)
        return FAIL(CLAIM_INVALID, "the constraints together take more than %d bytes as text",
                    LIMIT_MESSAGE_BYTES);

    LIST_INSERT_HEAD(&client->calls, call, link);
    const claim_status status = client->private_manager != NULL ? private_link_call(client, call)
                                                                : socket_link_call(client, call);
    LIST_REMOVE(call, link);
    if (status == CLAIM_OK && call->status != CLAIM_OK)
        return FAIL(call->status, "%s", call->reason);
    return status;
}
