#include "manager/client/command_link.h"

#include "base/error.h"
#include "manager/client/channel.h"
#include "manager/client/lease.h"
#include "manager/protocol/command_wire.h"
#include "manager/protocol/profile.h"
#include "manager/protocol/want.h"
#include "os-shim/affinity.h"
#include "os-shim/sleep.h"

#include <stdio.h>
#include <stdlib.h>

struct command_link {
    const struct machine *machine;
    struct address address;
    struct channel *channel; /* NULL between managers */
    int64_t next_dial;       /* then; NEVER for the private manager */
    char name[PROCESS_NAME_CAPACITY];
    struct want *bound; /* may be NULL */
    int64_t started;
    hwloc_cpuset_t mask, held, closed;

    struct command_orders orders;
    bool measures;
    int64_t pause_ends;

    struct wire_buffer outbox, report; /* the last that was sent */
    int64_t repeat_at;
    int64_t window_start, window_cpu_ns; /* the start is 0 before the first window */
    unsigned used;
};

void command_link_close(struct command_link *link)
{
    if (link == NULL)
        return;
    channel_close(link->channel);
    want_drop(link->bound);
    hwloc_bitmap_free(link->mask);
    hwloc_bitmap_free(link->held);
    hwloc_bitmap_free(link->closed);
    wire_release(&link->outbox);
    wire_release(&link->report);
    free(link);
}

/* The manager adds to the link's mask what it can give of `own`, which may be NULL. */
static void write_greeting(struct command_link *link, hwloc_const_cpuset_t own)
{
    struct wire_buffer *outbox = &link->outbox;
    wire_reset(outbox);
    wire_begin(outbox, WIRE_COMMAND);
    wire_put_text(outbox, link->name);
    wire_put_number(outbox, machine_fingerprint(link->machine));
    wire_put_number(outbox, link->started != 0 ? (uint64_t)(clock_now_ns() - link->started) : 0);
    wire_put_text(outbox, link->bound != NULL ? link->bound->text : "");
    wire_put_cpus(outbox, own);
    wire_put_cpus(outbox, link->mask);
    wire_end(outbox);
}

/* Leaves no channel, and an empty mask, if the command has to wait. */
static claim_status greet(struct command_link *link, hwloc_const_cpuset_t own)
{
    write_greeting(link, own);
    struct wire_reader welcome;
    const claim_status status =
        channel_open(&link->address, &link->outbox, -1, &welcome, &link->channel);
    if (status != CLAIM_OK)
        return status;
    if (link->channel == NULL)
        return FAIL(CLAIM_INVALID, "CLAIMS_MANAGER must be `private` or a manager's socket, and %s",
                    claim_error());
    wire_cpus(&welcome, link->mask);
    if (hwloc_bitmap_iszero(link->mask)) {
        channel_close(link->channel);
        link->channel = NULL;
    }
    return wire_check(&welcome);
}

/* Only leases can wait in line, so one waits on the command's behalf and gives it its CPUs. */
static claim_status wait_in_line(struct command_link *link, struct lease **lease)
{
    claim_constraint *any = link->bound == NULL ? claim_pe_quantity(1, CLAIM_ALL) : NULL;
    const claim_constraint *want = link->bound != NULL ? link->bound->constraint : any;
    profile_start_command(link->name);
    const claim_status status = lease_open(1, &want, lease);
    claim_constraint_free(any);
    for (unsigned i = 0; status == CLAIM_OK && i < lease_grant(*lease)->core_count; i++)
        affinity_add_core(lease_grant(*lease)->cores[i], link->mask);
    return status;
}

static claim_status find_cpus(struct command_link *link, hwloc_const_cpuset_t own)
{
    enum manager_choice choice;
    claim_status status = address_choose(link->machine, &choice, &link->address);
    if (status != CLAIM_OK)
        return status;
    if (choice != MANAGER_PRIVATE)
        status = greet(link, own);
    else if (link->bound == NULL)
        hwloc_bitmap_copy(link->mask, own);
    if (status != CLAIM_OK || !hwloc_bitmap_iszero(link->mask))
        return status;

    struct lease *lease;
    if ((status = wait_in_line(link, &lease)) != CLAIM_OK)
        return status;
    if (hwloc_bitmap_iszero(link->mask)) /* a bound in the background may be granted nothing */
        hwloc_bitmap_copy(link->mask, own);
    if (choice != MANAGER_PRIVATE)
        status = greet(link, link->bound == NULL ? own : NULL);
    lease_close(lease);
    return status;
}

static claim_status start(struct command_link *link, const claim_constraint *bound,
                          hwloc_cpuset_t mask)
{
    link->mask = hwloc_bitmap_alloc();
    link->orders.held = link->held = hwloc_bitmap_alloc();
    link->orders.closed = link->closed = hwloc_bitmap_alloc();
    if (link->mask == NULL || link->held == NULL || link->closed == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    claim_status status = machine_of_process(&link->machine);
    if (status == CLAIM_OK && bound != NULL) {
        struct want_cache cache = {0};
        status = want_from_constraint(&cache, bound, &link->bound);
        want_cache_finish(&cache);
    }
    if (status == CLAIM_OK)
        status = affinity_allowed(mask);
    if (status == CLAIM_OK)
        status = find_cpus(link, mask);
    if (status != CLAIM_OK)
        return status;
    link->started = clock_now_ns();
    if (link->channel != NULL)
        (void)fcntl(link->channel->socket, F_SETFL, O_NONBLOCK);
    return hwloc_bitmap_copy(mask, link->mask) == 0 ? CLAIM_OK : FAIL_NO_MEMORY("a set of CPUs");
}

claim_status command_link_open(const char *name, const claim_constraint *bound, hwloc_cpuset_t mask,
                               struct command_link **out)
{
    struct command_link *link = calloc(1, sizeof *link);
    if (link == NULL)
        return FAIL_NO_MEMORY("a shared claim");
    (void)snprintf(link->name, sizeof link->name, "%s", name);
    link->next_dial = NEVER;
    link->repeat_at = 0; /* due at once, as orders may have been read with the welcome */
    link->used = USE_UNKNOWN;
    const claim_status status = start(link, bound, mask);
    if (status == CLAIM_OK)
        *out = link;
    else
        command_link_close(link);
    return status;
}

int command_link_descriptor(const struct command_link *link)
{
    return link->channel != NULL ? link->channel->socket : -1;
}

int64_t command_link_deadline(const struct command_link *link)
{
    if (link->channel == NULL)
        return link->next_dial;
    return link->orders.pause && link->pause_ends < link->repeat_at ? link->pause_ends
                                                                    : link->repeat_at;
}

const struct command_orders *command_link_orders(const struct command_link *link)
{
    return &link->orders;
}

/* It never waits: if the manager takes no more, the connection is shut, which the next read finds.
 */
static void send_or_leave(struct command_link *link, const struct wire_buffer *message)
{
    if (!channel_send(link->channel, message, -1))
        shutdown(link->channel->socket, SHUT_RDWR);
}

static void dial(struct command_link *link, int64_t now)
{
    link->next_dial = now + REPEAT_NS;
    enum manager_choice choice;
    if (address_choose(link->machine, &choice, &link->address) != CLAIM_OK ||
        choice == MANAGER_PRIVATE || channel_dial(&link->address, &link->channel) != CLAIM_OK ||
        link->channel == NULL)
        return;
    write_greeting(link, NULL);
    send_or_leave(link, &link->outbox);
}

static void set_orders(struct command_link *link, unsigned orders, int64_t now)
{
    if (!(orders & ORDER_MEASURE)) {
        link->window_start = 0;
        link->used = USE_UNKNOWN;
    }
    if (!(orders & ORDER_SAMPLE)) {
        wire_reset(&link->report);
        link->repeat_at = NEVER;
    }
    link->orders.sample = orders & ORDER_SAMPLE;
    link->orders.pause = orders & ORDER_PAUSE;
    link->measures = orders & ORDER_MEASURE;
    link->pause_ends = now + LAPSE_NS;
}

/* False if the connection is of no more use. */
static bool read_orders(struct command_link *link, int64_t now, bool *any)
{
    const bool is_open = channel_receive(link->channel, false) != HUNG_UP;
    struct wire_reader message;
    enum wire_arrival arrival;
    while ((arrival = wire_take(&link->channel->inbox, LIMIT_MESSAGE_BYTES, &message)) ==
           WIRE_COMPLETE) {
        if (message.type == WIRE_WELCOME)
            continue;
        set_orders(link, wire_below(&message, ORDER_END), now);
        wire_cpus(&message, link->held);
        wire_cpus(&message, link->closed);
        *any = true;
        if (message.type != WIRE_ORDERS || wire_check(&message) != CLAIM_OK)
            return false;
    }
    return is_open && arrival == WIRE_INCOMPLETE;
}

bool command_link_serve(struct command_link *link)
{
    const int64_t now = clock_now_ns();
    if (link->channel == NULL && now >= link->next_dial)
        dial(link, now);
    if (link->channel == NULL)
        return false;
    bool changed = false;
    if (!read_orders(link, now, &changed)) {
        channel_close(link->channel);
        link->channel = NULL;
        link->next_dial = link->next_dial == NEVER ? now : link->next_dial;
        set_orders(link, 0, now);
        hwloc_bitmap_zero(link->held);
        hwloc_bitmap_zero(link->closed);
        return true;
    }
    if (link->orders.pause && now >= link->pause_ends) {
        link->orders.pause = false;
        changed = true;
    }
    if (now >= link->repeat_at) {
        link->repeat_at = wire_size(&link->report) > 0 ? now + REPEAT_NS : NEVER;
        send_or_leave(link, &link->report);
    }
    return changed;
}

/* CPU time is averaged over a window that fits into one look of `claims status`. */
static void measure(struct command_link *link, int64_t cpu_ns, int64_t now)
{
    const int64_t length = now - link->window_start, spent = cpu_ns - link->window_cpu_ns;
    if (link->window_start != 0 && length < POLL_NS / 2)
        return;
    if (link->window_start != 0)
        link->used = spent > 0 ? (unsigned)(spent / (length / 1000)) : 0;
    link->window_start = now;
    link->window_cpu_ns = cpu_ns;
}

void command_link_report(struct command_link *link, const struct command_use *use)
{
    if (link->channel == NULL || !link->orders.sample)
        return;
    const int64_t now = clock_now_ns();
    if (link->measures)
        measure(link, use->cpu_time_ns, now);
    struct wire_buffer report = link->outbox;
    wire_reset(&report);
    wire_begin(&report, WIRE_USE);
    wire_put_number(&report, link->used);
    wire_put_number(&report, use->team_threads);
    wire_put_cpus(&report, use->team_threads > 0 ? use->team_cpus : NULL);
    wire_put_number(&report, use->other_threads);
    wire_put_cpus(&report, use->other_threads > 0 ? use->other_cpus : NULL);
    wire_put_number(&report, use->job);
    wire_put_number(&report, use->no_pause);
    wire_put_number(&report, use->hosts_claims);
    wire_end(&report);
    link->outbox = report;
    if (report.failed || (wire_size(&report) == wire_size(&link->report) &&
                          memcmp(report.data, link->report.data, wire_size(&report)) == 0))
        return;
    link->outbox = link->report;
    link->report = report;
    link->repeat_at = use->team_threads + use->other_threads > 0 ? now + REPEAT_NS : NEVER;
    send_or_leave(link, &link->report);
}
