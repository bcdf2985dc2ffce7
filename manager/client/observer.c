/* Reads the fields in the order in which report.c writes them. */
#include "manager/client/observer.h"

#include "base/error.h"
#include "manager/client/channel.h"
#include "manager/policy/buffers.h"
#include "manager/protocol/command_wire.h"
#include "manager/protocol/profile.h"
#include "manager/protocol/want.h"
#include "os-shim/affinity.h"

#include <stdlib.h>

struct observer {
    const struct machine *machine;
    struct address address;
    struct channel *channel;
    struct wire_buffer outbox;
    struct want_cache wants;

    /* What the last call returned. Its texts lie in the channel's inbox. */
    struct buffers buffers;
    struct core_change change;
};

void observer_close(struct observer *observer)
{
    if (observer == NULL)
        return;
    buffers_free(&observer->buffers);
    channel_close(observer->channel);
    wire_release(&observer->outbox);
    want_cache_finish(&observer->wants);
    free(observer);
}

static claim_status find_manager(struct observer *observer, bool start)
{
    enum manager_choice choice;
    claim_status status = machine_of_process(&observer->machine);
    if (status == CLAIM_OK)
        status = address_choose(observer->machine, &choice, &observer->address);
    if (status != CLAIM_OK)
        return status;
    if (choice == MANAGER_PRIVATE)
        return FAIL(CLAIM_OK, "with CLAIMS_MANAGER=private, each program is its own manager");
    return channel_observe(observer->address, start, &observer->channel);
}

claim_status observer_open(bool start, struct observer **out)
{
    *out = NULL;
    struct observer *observer = calloc(1, sizeof *observer);
    if (observer == NULL)
        return FAIL_NO_MEMORY("an observer");
    const claim_status status = find_manager(observer, start);
    if (observer->channel != NULL)
        *out = observer;
    else
        observer_close(observer);
    return status;
}

static struct wire_buffer *begin(struct observer *observer, enum wire_type type)
{
    buffers_free(&observer->buffers);
    wire_reset(&observer->outbox);
    wire_begin(&observer->outbox, type);
    return &observer->outbox;
}

static claim_status ask(struct observer *observer, struct wire_reader *report)
{
    wire_end(&observer->outbox);
    if (observer->outbox.failed)
        return FAIL_NO_MEMORY("a question to the manager");
    (void)channel_send(observer->channel, &observer->outbox, -1);
    return channel_next(observer->channel, true, report);
}

/* Each item takes at least a byte, so a damaged count cannot ask for much memory. */
static unsigned get_count(struct wire_reader *report)
{
    return wire_below(report, (uint64_t)(report->end - report->at));
}

static void get_process(struct wire_reader *report, struct seen_process *process)
{
    process->pid = (pid_t)wire_number(report);
    process->user = (uid_t)wire_number(report);
    process->name = wire_text(report);
    process->stopped = wire_below(report, 2);
    process->absent = wire_below(report, 2);
}

static void get_claim(struct wire_reader *report, struct seen_claim *claim)
{
    get_process(report, &claim->process);
    claim->id = wire_number(report);
    claim->constraint = wire_text(report);
    claim->alternative = wire_below(report, UINT_MAX);
    claim->elasticity = wire_below(report, BACKGROUND + 1);
    claim->place_count = wire_below(report, UINT_MAX);
    claim->age_ns = (int64_t)wire_number(report);
    claim->revoked = wire_below(report, 2);
    claim->cpu_ns = (int64_t)wire_number(report);
    claim->sampled_at = (int64_t)wire_number(report);
    claim->reports = wire_below(report, 2);
    job_part_get(report, &claim->part);
}

static void get_core(struct wire_reader *report, const struct snapshot *snapshot,
                     struct seen_core *core)
{
    core->cpus = wire_text(report);
    core->tile = wire_below(report, snapshot->tile_count);
    core->kind = wire_below(report, CLAIM_EFFICIENCY + 1);
    core->reserved = wire_below(report, 2);
    core->recalled = wire_below(report, 2);
    core->claim = (int)wire_below(report, snapshot->claim_count + 1) + SEEN_FREE;
    core->lender_count = wire_below(report, core->claim != SEEN_FREE ? MOST_LOANS + 1 : 1);
    for (unsigned i = 0; i < core->lender_count; i++)
        core->lenders[i] = wire_below(report, snapshot->claim_count);
}

static void count_core(const struct seen_core *core, struct seen_claim *claims)
{
    for (unsigned i = 0; core->claim != SEEN_FREE && i <= core->lender_count; i++) {
        const bool lends = i < core->lender_count;
        struct seen_claim *claim = &claims[lends ? core->lenders[i] : (unsigned)core->claim];
        claim->core_count++;
        claim->lent_count += lends;
        claim->borrowed_count += i > 0;
    }
}

static void get_command(struct wire_reader *report, struct seen_command *command)
{
    get_process(report, &command->process);
    command->bound = wire_text(report);
    command->cpus = wire_text(report);
    command->team_threads = wire_below(report, MACHINE_MAX_CPUS + 1);
    command->other_threads = wire_below(report, MACHINE_MAX_CPUS + 1);
    command->paused = wire_below(report, 2);
    const uint64_t used = wire_number(report);
    command->cpus_used = used < USE_UNKNOWN ? (double)used / 1000 : -1;
    command->age_ns = (int64_t)wire_number(report);
}

static claim_status take_snapshot(struct observer *observer, enum wire_type type,
                                  struct snapshot *out)
{
    begin(observer, type);
    struct wire_reader report;
    const claim_status status = ask(observer, &report);
    if (status != CLAIM_OK)
        return status;
    out->address = observer->address.text;
    out->time_ns = (int64_t)wire_number(&report);
    out->manager = (pid_t)wire_number(&report);
    out->simulated = wire_below(&report, 2);
    out->core_count = get_count(&report);
    out->tile_count = get_count(&report);
    out->claim_count = get_count(&report);
    out->waiter_count = get_count(&report);
    out->command_count = get_count(&report);
    struct buffers *buffers = &observer->buffers;
    struct seen_core *cores = buffers_add(buffers, out->core_count, sizeof *cores);
    struct seen_claim *claims = buffers_add(buffers, out->claim_count, sizeof *claims);
    struct seen_waiter *waiters = buffers_add(buffers, out->waiter_count, sizeof *waiters);
    struct seen_command *commands = buffers_add(buffers, out->command_count, sizeof *commands);
    if (buffers->failed)
        return FAIL_NO_MEMORY("a snapshot");
    out->cores = cores;
    out->claims = claims;
    out->waiters = waiters;
    out->commands = commands;

    for (unsigned i = 0; i < out->claim_count; i++)
        get_claim(&report, &claims[i]);
    for (unsigned i = 0; i < out->core_count; i++) {
        get_core(&report, out, &cores[i]);
        count_core(&cores[i], claims);
    }
    for (unsigned i = 0; i < out->waiter_count; i++) {
        get_process(&report, &waiters[i].process);
        waiters[i].constraint = wire_text(&report);
        waiters[i].waited_ns = (int64_t)wire_number(&report);
    }
    for (unsigned i = 0; i < out->command_count; i++)
        get_command(&report, &commands[i]);
    return wire_check(&report);
}

claim_status observer_snapshot(struct observer *observer, struct snapshot *out)
{
    return take_snapshot(observer, WIRE_SNAPSHOT, out);
}

claim_status observer_follow(struct observer *observer, struct snapshot *start)
{
    return take_snapshot(observer, WIRE_FOLLOW, start);
}

static claim_status write_question(struct observer *observer, const claim_constraint *constraint)
{
    struct want *want;
    claim_status status = want_from_constraint(&observer->wants, constraint, &want);
    if (status != CLAIM_OK)
        return status;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    status = cpus != NULL ? affinity_allowed(cpus) : FAIL_NO_MEMORY("a set of CPUs");
    if (status == CLAIM_OK) {
        wire_put_text(begin(observer, WIRE_EXPLAIN), want->text);
        profile_put(&observer->outbox, observer->machine, cpus, affinity_quota());
    }
    hwloc_bitmap_free(cpus);
    want_drop(want);
    return status;
}

claim_status observer_explain(struct observer *observer, const claim_constraint *want,
                              struct explanation *out)
{
    struct wire_reader report;
    claim_status status = write_question(observer, want);
    if (status == CLAIM_OK)
        status = ask(observer, &report);
    if (status != CLAIM_OK)
        return status;
    out->prospect = wire_below(&report, PROSPECT_REFUSED + 1);
    out->reason = wire_text(&report);
    out->alternative = wire_below(&report, UINT_MAX);
    out->share = wire_below(&report, UINT_MAX);
    out->core_count = get_count(&report);
    unsigned *cores = buffers_add(&observer->buffers, out->core_count, sizeof *cores);
    if ((out->cores = cores) == NULL)
        return FAIL_NO_MEMORY("an explanation");
    for (unsigned i = 0; i < out->core_count; i++)
        cores[i] = wire_below(&report, MACHINE_MAX_CPUS);
    out->place_count = wire_below(&report, UINT_MAX);
    out->recalled_count = wire_below(&report, UINT_MAX);
    return wire_check(&report);
}

claim_status observer_revoke(struct observer *observer, pid_t pid, unsigned *cores)
{
    wire_put_number(begin(observer, WIRE_REVOKE), (uint64_t)pid);
    struct wire_reader report;
    const claim_status status = ask(observer, &report);
    if (status != CLAIM_OK)
        return status;
    *cores = wire_below(&report, UINT_MAX);
    const char *refusal = wire_text(&report);
    return refusal[0] != '\0' ? FAIL(CLAIM_INVALID, "%s", refusal) : wire_check(&report);
}

int observer_descriptor(const struct observer *observer)
{
    return observer->channel->socket;
}

claim_status observer_next(struct observer *observer, const struct core_change **out)
{
    *out = NULL;
    struct wire_reader message;
    const claim_status status = channel_next(observer->channel, false, &message);
    if (status != CLAIM_OK || message.at == NULL)
        return status;
    struct core_change *change = &observer->change;
    *change = (struct core_change){.time_ns = (int64_t)wire_number(&message)};
    change->core = wire_below(&message, MACHINE_MAX_CPUS);
    change->lender_count = wire_below(&message, MOST_LOANS + 1);
    change->claim_id = wire_number(&message);
    change->held = change->claim_id != 0;
    if (change->held)
        get_process(&message, &change->process);
    *out = change;
    return wire_check(&message);
}
