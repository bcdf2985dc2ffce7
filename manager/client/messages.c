#include "manager/client/messages.h"

#include "base/interrupt.h"
#include "manager/protocol/profile.h"
#include "os-shim/affinity.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct wire_buffer *client_begin(struct client *client, enum wire_type type)
{
    wire_reset(&client->outbox);
    wire_begin(&client->outbox, type);
    return &client->outbox;
}

bool client_write_new_mask(struct client *client)
{
    const int64_t now = clock_coarse_ns();
    atomic_store_explicit(&client->next_look, now + POLL_NS - SLACK_NS, memory_order_relaxed);
    unsigned quota = client->quota;
    if (now >= client->next_quota_look) {
        client->next_quota_look = now + REVIEW_NS;
        quota = affinity_quota();
    }
    hwloc_cpuset_t cpus = client->seen_cpus;
    if (affinity_allowed(cpus) != CLAIM_OK)
        return false;
    const bool same_cpus = hwloc_bitmap_isequal(cpus, client->cpus);
    if (!same_cpus || now >= client->next_mend) {
        client->next_mend = now + POLL_NS - SLACK_NS;
        affinity_mend();
    }
    if (same_cpus && quota == client->quota)
        return false;
    client->seen_cpus = client->cpus;
    client->cpus = cpus;
    client->quota = quota;
    atomic_fetch_add_explicit(&client->epoch, 1, memory_order_relaxed);
    struct wire_buffer *message = client_begin(client, WIRE_MASK);
    wire_put_cpus(message, cpus);
    wire_put_number(message, quota);
    return true;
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
    LIST_FOREACH (lease, &client->leases, link) {
        if (lease->part.ranks == 0)
            continue;
        wire_begin(outbox, WIRE_JOB_PART);
        wire_put_number(outbox, lease->id);
        job_part_put(outbox, &lease->part);
        wire_end(outbox);
    }
}

bool client_write_cancel(struct client *client, struct call *call)
{
    if (call->cancelled || !is_interrupted())
        return false;
    call->cancelled = true;
    wire_put_number(client_begin(client, WIRE_CANCEL), call->tag);
    wire_end(&client->outbox);
    return true;
}

void client_write_call(struct client *client, struct call *call)
{
    call->cancelled = false;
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
    for (size_t i = 0; i < call->count; i++) {
        struct lease *lease = call->leases[i];
        holding_swap(&lease->now, &lease->before);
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
        if (!call->in_line && /* once, whatever a successor says */
            descriptor_takes_a_line(STDERR_FILENO))
            (void)dprintf(STDERR_FILENO, "%s: waiting for cores: %s\n",
                          program_invocation_short_name, wire_text(message));
        call->in_line = true;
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
    call->available = wire_below(message, UINT_MAX);
    (void)snprintf(call->reason, sizeof call->reason, "%s",
                   reason[0] != '\0' ? reason : "the manager refused, and gave no reason");
}
