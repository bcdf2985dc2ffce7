#include "manager/ledger/report.h"

#include "base/error.h"
#include "manager/ledger/greeting.h"
#include "manager/ledger/holders.h"
#include "manager/ledger/idleness.h"
#include "manager/ledger/reasons.h"
#include "manager/ledger/request_rules.h"
#include "manager/protocol/command_wire.h"

#include <stdlib.h>
#include <unistd.h>

claim_status on_observe(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    peer->role = PEER_OBSERVER;
    reply_begin(manager, WIRE_WELCOME);
    reply_send(manager, peer);
    return wire_check(message);
}

static void put_process(struct wire_buffer *buffer, const struct holder *holder)
{
    wire_put_number(buffer, (uint64_t)holder->id.pid);
    wire_put_number(buffer, holder->user->uid);
    wire_put_text(buffer, holder->profile.name);
    wire_put_number(buffer, holder->stopped);
    wire_put_number(buffer, !holder->present && holder->shared_page_inode != NO_SHARED_PAGE);
}

static void put_claim(const struct manager *manager, struct wire_buffer *buffer,
                      const struct lease_record *lease)
{
    const struct holding *now = &lease->now;
    put_process(buffer, lease->holder);
    wire_put_number(buffer, lease->id);
    wire_put_text(buffer, now->want != NULL ? now->want->text : "");
    wire_put_number(buffer, now->alternative);
    wire_put_number(buffer, holding_elasticity(now));
    wire_put_number(buffer, set_size(now->tiles, manager->ledger.words));
    wire_put_number(buffer, (uint64_t)(manager->now - lease->since));
    const struct holder_usage *usage = &lease->holder->usage;
    wire_put_number(buffer, usage->revoked);
    wire_put_number(buffer, usage->sampled_at != 0 ? (uint64_t)usage->cpu_ns : UINT64_MAX);
    wire_put_number(buffer, (uint64_t)usage->sampled_at);
    wire_put_number(buffer, holder_reports(lease->holder));
    job_part_put(buffer, &lease->part);
}

static void put_core(const struct ledger *ledger, struct wire_buffer *buffer, unsigned core)
{
    const struct machine_core *facts = &ledger->machine->cores[core];
    const struct ledger_core *entry = &ledger->cores[core];
    char cpus[128];
    hwloc_bitmap_list_snprintf(cpus, sizeof cpus, facts->cpus);
    wire_put_text(buffer, cpus);
    wire_put_number(buffer, facts->tile);
    wire_put_number(buffer, facts->kind);
    wire_put_number(buffer, set_has(ledger->reserved, core));
    wire_put_number(buffer, entry->leaving_since != 0);
    wire_put_number(buffer, entry->lease != NULL ? entry->lease->index + 1 : 0);
    wire_put_number(buffer, ledger->lenders[core].count);
    for (unsigned i = 0; i < ledger->lenders[core].count; i++)
        wire_put_number(buffer, ledger->lenders[core].leases[i]->index);
}

/* The line and the backlog, merged by age. */
static void put_waiters(const struct manager *manager, struct wire_buffer *buffer)
{
    const struct request *in_line = TAILQ_FIRST(&manager->ledger.queue);
    const struct request *deferred = TAILQ_FIRST(&manager->ledger.backlog);
    while (in_line != NULL || deferred != NULL) {
        const struct request **oldest =
            deferred == NULL || (in_line != NULL && in_line->queued_at <= deferred->queued_at)
                ? &in_line
                : &deferred;
        const struct request *request = *oldest;
        *oldest = TAILQ_NEXT(request, link);
        for (unsigned i = 0; i < request->ask_count; i++) {
            put_process(buffer, request->holder);
            wire_put_text(buffer, request->asks[i].want->text);
            wire_put_number(buffer, (uint64_t)(manager->now - request->since));
        }
    }
}

static void put_command_process(struct wire_buffer *buffer, const struct shared_command *command)
{
    wire_put_number(buffer, (uint64_t)command->pid);
    wire_put_number(buffer, command->uid);
    wire_put_text(buffer, command->name);
    wire_put_number(buffer, false); /* stopped */
    wire_put_number(buffer, false); /* absent */
}

static void put_command(const struct manager *manager, struct wire_buffer *buffer,
                        const struct shared_command *command)
{
    char *cpus = NULL;
    buffer->failed |= hwloc_bitmap_list_asprintf(&cpus, command->mask) < 0;
    put_command_process(buffer, command);
    wire_put_text(buffer, command->bound != NULL ? command->bound->text : "");
    wire_put_text(buffer, cpus != NULL ? cpus : "");
    free(cpus);
    wire_put_number(buffer, command->team.threads);
    wire_put_number(buffer, command->others.threads);
    wire_put_number(buffer, command->paused);
    wire_put_number(buffer, command->used);
    wire_put_number(buffer, (uint64_t)(manager->now - command->since));
}

static void put_snapshot(struct manager *manager, struct wire_buffer *buffer)
{
    const struct ledger *ledger = &manager->ledger;
    const unsigned core_count = ledger->machine->core_count - ledger->machine->offline_count;
    unsigned claim_count = 0, waiter_count = 0;
    struct holder *holder;
    struct lease_record *lease;
    struct request *request;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link) {
            if (lease == TAILQ_FIRST(&holder->leases))
                idleness_sample(manager, holder);
            lease->index = claim_count++;
        }
    TAILQ_FOREACH (request, &ledger->queue, link)
        waiter_count += request->ask_count;
    TAILQ_FOREACH (request, &ledger->backlog, link)
        waiter_count++;

    wire_put_number(buffer, (uint64_t)manager->now);
    wire_put_number(buffer, (uint64_t)getpid());
    wire_put_number(buffer, ledger->machine->simulated);
    wire_put_number(buffer, core_count);
    wire_put_number(buffer, ledger->machine->tile_count);
    wire_put_number(buffer, claim_count);
    wire_put_number(buffer, waiter_count);
    wire_put_number(buffer, manager->commands.count);
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link)
            put_claim(manager, buffer, lease);
    for (unsigned core = 0; core < core_count; core++)
        put_core(ledger, buffer, core);
    put_waiters(manager, buffer);
    const struct shared_command *command;
    TAILQ_FOREACH (command, &manager->commands.list, link)
        put_command(manager, buffer, command);
}

claim_status on_snapshot(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    holders_sweep(manager);
    holders_look_for_stopped(manager);
    commands_watch(&manager->commands, manager->now);
    report_flush(manager);
    put_snapshot(manager, reply_begin(manager, WIRE_REPORT));
    reply_send(manager, peer);
    if (message->type == WIRE_FOLLOW) {
        peer->role = PEER_FOLLOWER;
        /* The snapshot shows no command on a core, so all are told again. */
        for (unsigned core = 0; core < manager->ledger.machine->core_count; core++)
            manager->shown[core] = manager->shown[core] != 0 ? NEVER : 0;
        LIST_INSERT_HEAD(&manager->followers, peer, follower_link);
    }
    return wire_check(message);
}

static struct wire_buffer *begin_change(struct manager *manager, unsigned core, uint64_t id)
{
    struct wire_buffer *buffer = &manager->changes;
    wire_begin(buffer, WIRE_CHANGE);
    wire_put_number(buffer, (uint64_t)manager->now);
    wire_put_number(buffer, core);
    wire_put_number(buffer, manager->ledger.lenders[core].count);
    wire_put_number(buffer, id);
    return buffer;
}

void report_change(struct manager *manager, unsigned core)
{
    const struct lease_record *lease = manager->ledger.cores[core].lease;
    struct wire_buffer *buffer = begin_change(manager, core, lease != NULL ? lease->id : 0);
    if (lease != NULL)
        put_process(buffer, lease->holder);
    wire_end(buffer);
    manager->shown[core] = 0;
}

static void show_threads(struct manager *manager, const struct shared_command *command,
                         const struct thread_group *group, core_word *filled)
{
    const struct ledger *ledger = &manager->ledger;
    unsigned threads = group->threads;
    for (unsigned core = ledger->machine->core_count; threads > 0 && core-- > 0;) {
        if (!set_has(group->cores, core) || set_has(filled, core) ||
            ledger->cores[core].lease != NULL)
            continue;
        set_add(filled, core);
        threads = excess(threads, (unsigned)hwloc_bitmap_weight(ledger->machine->cores[core].cpus));
        if (manager->shown[core] != command->since) {
            put_command_process(begin_change(manager, core, SEEN_COMMAND), command);
            wire_end(&manager->changes);
            manager->shown[core] = command->since;
        }
    }
}

void report_commands(struct manager *manager)
{
    core_word *filled = manager->scratch;
    set_clear(filled, manager->ledger.words);
    const struct shared_command *command;
    TAILQ_FOREACH (command, &manager->commands.list, link) {
        if (!command->paused)
            show_threads(manager, command, &command->team, filled);
        show_threads(manager, command, &command->others, filled);
    }
    for (unsigned core = 0; core < manager->ledger.machine->core_count; core++)
        if (manager->shown[core] != 0 && !set_has(filled, core))
            report_change(manager, core);
}

void report_flush(struct manager *manager)
{
    struct peer *follower;
    if (manager->changes.end > 0)
        LIST_FOREACH (follower, &manager->followers, follower_link)
            follower->send(follower, &manager->changes);
    wire_reset(&manager->changes);
}

static void record_why_no_more(struct manager *manager, const struct request *request,
                               const struct policy_outcome *outcome)
{
    const struct ledger *ledger = &manager->ledger;
    const struct holder *holder = request->holder;
    const struct demand *demand = &request->asks[0].want->demands[outcome->alternative];
    const unsigned count = outcome->core_count;
    unsigned usable = 0, unheld = 0;
    SET_FOREACH (core, holder->allowed, ledger->words) {
        usable += !set_has(ledger->reserved, core);
        unheld += !set_has(ledger->reserved, core) && ledger->cores[core].lease == NULL;
    }
    char others[ERROR_CAPACITY];
    reasons_name_others(manager, request, others, sizeof others);
    if (count >= demand->max_cores)
        error_record("that is its maximum");
    else if (count >= usable)
        error_record("that is every core that this process may use");
    else if (count >= holder->profile.quota)
        error_record("that is this process's CPU quota");
    else if (holder->user->held + count >= ledger->user_cap)
        error_record("the manager caps each user at %u cores", ledger->user_cap);
    else if (demand->curve != NULL && count >= demand->curve_count)
        error_record("more cores would add no speed-up");
    else if (unheld < usable || set_size(ledger->team_cores, ledger->words) > 0)
        error_record("it shares the machine: %s", others);
    else if (demand->elasticity != PLAIN && ledger->load_count > 0)
        error_record("it makes room for the threads of shared commands");
    else
        error_record("its curve, or its terms on kind, places or memory, allow no more");
}

/* Records the reason as the thread's error. */
static enum prospect predict(struct manager *manager, const struct request *request)
{
    const struct policy_outcome *outcome = &manager->decision.outcomes[request->index];
    if (outcome->verdict == POLICY_GRANTED) {
        record_why_no_more(manager, request, outcome);
        return PROSPECT_GRANTED;
    }
    reasons_record(manager, &manager->decision, request);
    const bool waits = outcome->verdict == POLICY_NOT_NOW && request_wait_ns(request) > 0;
    return waits ? PROSPECT_WAITS : PROSPECT_REFUSED;
}

static void put_explanation(struct manager *manager, struct wire_buffer *buffer,
                            const struct request *request)
{
    const struct ledger *ledger = &manager->ledger;
    const struct policy_outcome *outcome = &manager->decision.outcomes[request->index];
    wire_put_number(buffer, predict(manager, request));
    wire_put_text(buffer, claim_error());
    wire_put_number(buffer, outcome->alternative);
    wire_put_number(buffer, outcome->share);
    wire_put_number(buffer, outcome->core_count);
    unsigned recalled = 0;
    core_word *tiles = manager->scratch;
    set_clear(tiles, ledger->words);
    for (unsigned i = 0; i < outcome->core_count; i++) {
        wire_put_number(buffer, outcome->cores[i]);
        set_add(tiles, holder_tile(ledger, request->holder, outcome->cores[i]));
        recalled += ledger->cores[outcome->cores[i]].lease != NULL;
    }
    wire_put_number(buffer, set_size(tiles, ledger->words));
    wire_put_number(buffer, recalled);
}

/* For the length of this call, the observer is a holder with a request in line. */
static claim_status explain(struct manager *manager, struct peer *peer, const char *text,
                            struct profile *profile)
{
    struct ledger *ledger = &manager->ledger;
    const uint64_t version = ledger->version;
    struct holder *holder =
        ledger_add_holder(ledger, (struct process_id){.pid = peer->pid}, peer->uid);
    if (holder == NULL)
        return CLAIM_NO_MEMORY;
    holders_look_for_stopped(manager);
    holder->stopped = false;
    if (!profile->same_machine)
        hwloc_bitmap_fill(profile->cpus);
    holder_take_profile(manager, holder, profile);
    struct request *request = ledger_add_request(ledger, holder, NULL, 1, manager->now);
    claim_status status = CLAIM_NO_MEMORY;
    if (request != NULL)
        status = want_from_text(&manager->wants, text, &request->asks[0].want);
    if (status == CLAIM_OK)
        status = policy_query_all(&manager->decision, ledger, manager->now);
    if (status == CLAIM_OK) {
        put_explanation(manager, reply_begin(manager, WIRE_REPORT), request);
        reply_send(manager, peer);
    }
    ledger_remove_holder(ledger, holder);
    ledger->version = version;
    return status;
}

claim_status on_explain(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    const char *text = wire_text(message);
    struct profile profile;
    claim_status status = profile_get(message, manager->ledger.machine, &profile);
    if (status == CLAIM_OK)
        status = explain(manager, peer, text, &profile);
    profile_finish(&profile);
    return status;
}
