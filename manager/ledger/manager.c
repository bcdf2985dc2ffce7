#include "manager/ledger/manager.h"

#include "base/error.h"
#include "manager/ledger/backlog.h"
#include "manager/ledger/greeting.h"
#include "manager/ledger/handover.h"
#include "manager/ledger/holders.h"
#include "manager/ledger/idleness.h"
#include "manager/ledger/lease_messages.h"
#include "manager/ledger/loans.h"
#include "manager/ledger/notices.h"
#include "manager/ledger/queue.h"
#include "manager/ledger/record.h"
#include "manager/ledger/report.h"

static void on_change(struct ledger *ledger, unsigned core)
{
    struct manager *manager = (struct manager *)ledger;
    if (manager->record != NULL)
        record_write(manager->record, ledger, core);
    if (!LIST_EMPTY(&manager->followers))
        report_change(manager, core);
}

claim_status manager_init(struct manager *manager, const struct machine *machine,
                          const struct manager_host *host, int64_t now)
{
    *manager = (struct manager){.host = host,
                                .now = now,
                                .started = now,
                                .deadline = NEVER,
                                .next_decision = NEVER,
                                .next_sample = NEVER,
                                .next_review = NEVER};
    claim_status status = ledger_init(&manager->ledger, machine);
    if (status == CLAIM_OK)
        status = commands_init(&manager->commands, &manager->ledger);
    manager->ledger.on_change = on_change;
    struct buffers *buffers = &manager->ledger.buffers;
    manager->scratch =
        buffers_add(buffers, SCRATCH_SETS, manager->ledger.words * sizeof(core_word));
    struct arrangements *arrangements = &manager->arrangements;
    arrangements->next = buffers_add(buffers, machine->core_count, sizeof *arrangements->next);
    arrangements->cores = buffers_add(buffers, machine->core_count, sizeof *arrangements->cores);
    manager->shown = buffers_add(buffers, machine->core_count, sizeof *manager->shown);
    return buffers->failed ? FAIL_NO_MEMORY("the manager") : status;
}

void manager_finish(struct manager *manager)
{
    while (!TAILQ_EMPTY(&manager->ledger.backlog))
        ledger_ungroup(&manager->ledger, TAILQ_FIRST(&manager->ledger.backlog)->holder);
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        if (holder->watch != NULL)
            manager->host->unwatch(holder->watch);
    commands_finish(&manager->commands);
    buffers_free(&manager->sharing.buffers);
    ledger_finish(&manager->ledger);
    policy_query_finish(&manager->decision);
    policy_query_finish(&manager->probe);
    want_cache_finish(&manager->wants);
    wire_release(&manager->reply);
    wire_release(&manager->changes);
}

static claim_status on_command(struct manager *manager, struct peer *peer,
                               struct wire_reader *message)
{
    const struct shared_command identity = {
        .peer = peer, .send = peer->send, .pid = peer->pid, .uid = peer->uid};
    const claim_status status = commands_add(&manager->commands, identity, message, &manager->wants,
                                             manager->now, &peer->command);
    peer->role = peer->command != NULL ? PEER_COMMAND : PEER_NEW;
    return status;
}

claim_status manager_receive(struct manager *manager, struct peer *peer,
                             struct wire_reader *message)
{
    static const struct {
        message_handler *handle;
        enum peer_role role;
    } handlers[WIRE_TYPE_COUNT] = {
        [WIRE_HELLO] = {on_hello, PEER_NEW},
        [WIRE_RESUME] = {on_resume, PEER_RESUMING},
        [WIRE_READY] = {on_ready, PEER_RESUMING},
        [WIRE_MASK] = {on_mask, PEER_CLIENT},
        [WIRE_OPEN] = {on_open, PEER_CLIENT},
        [WIRE_REQUEST] = {on_request, PEER_CLIENT},
        [WIRE_CANCEL] = {on_cancel, PEER_CLIENT},
        [WIRE_COMMIT] = {on_end_of_change, PEER_CLIENT},
        [WIRE_ABORT] = {on_end_of_change, PEER_CLIENT},
        [WIRE_RELEASED] = {on_released, PEER_CLIENT},
        [WIRE_WANT_MORE] = {on_want_more, PEER_CLIENT},
        [WIRE_CLOSE] = {on_close, PEER_CLIENT},
        [WIRE_JOB_PART] = {on_job_part, PEER_CLIENT},
        [WIRE_USAGE] = {on_usage, PEER_CLIENT},
        [WIRE_POOL_USAGE] = {on_pool_usage, PEER_NEW},
        [WIRE_OBSERVE] = {on_observe, PEER_NEW},
        [WIRE_SNAPSHOT] = {on_snapshot, PEER_OBSERVER},
        [WIRE_FOLLOW] = {on_snapshot, PEER_OBSERVER},
        [WIRE_EXPLAIN] = {on_explain, PEER_OBSERVER},
        [WIRE_REVOKE] = {on_revoke, PEER_OBSERVER},
        [WIRE_COMMAND] = {on_command, PEER_NEW},
    };
    /* These are frequent, and seldom call for a decision. */
    if (message->type == WIRE_USE && peer->role == PEER_COMMAND)
        return commands_take_report(&manager->commands, peer->command, message, manager->now);
    if (message->type >= WIRE_TYPE_COUNT || handlers[message->type].handle == NULL ||
        handlers[message->type].role != peer->role)
        return FAIL(CLAIM_INVALID, "a message of type %u is unknown or out of turn", message->type);
    if (peer->holder != NULL) {
        peer->holder->stopped = false;
        ledger_ungroup(&manager->ledger, peer->holder);
    }
    handover_collect(manager, peer->holder);
    manager->dirty |= message->type != WIRE_USAGE && peer->role != PEER_OBSERVER;
    return handlers[message->type].handle(manager, peer, message);
}

static claim_status ask_policy(struct manager *manager)
{
    claim_status status;
    do {
        backlog_balance(&manager->ledger, manager->host != NULL);
        status = policy_query_all(&manager->decision, &manager->ledger, manager->now);
    } while (status == CLAIM_OK && !backlog_review(&manager->ledger, &manager->decision));
    return status;
}

static void decide_once(struct manager *manager)
{
    handover_collect(manager, NULL);
    manager->dirty = false;
    manager->next_decision = NEVER;
    notices_find_unresponsive(manager);
    if (manager->time_cap_ns > 0)
        idleness_enforce_time_cap(manager);
    claim_status status = queue_serve_lenders(manager);
    if (status == CLAIM_OK)
        status = ask_policy(manager);
    if (status != CLAIM_OK) {
        queue_refuse_all(manager, status);
        manager->dirty = false;
        manager_wake_by(manager, manager->now + POLL_NS);
        return;
    }
    struct request *borrower =
        manager->commands.awaited == NULL ? loans_find_borrower(manager) : NULL;
    if (borrower != NULL) {
        queue_serve_borrower(manager, borrower);
        return;
    }
    policy_query_count_losses(&manager->decision, &manager->ledger);
    /* Notices come first: whoever has its answer can rely on the others having been told. */
    notices_post(manager);
    if (manager->commands.awaited == NULL)
        queue_serve(manager);
    manager->dirty |= sharing_review(&manager->sharing, &manager->commands, manager->now);
}

void manager_decide(struct manager *manager)
{
    const bool is_followed = !LIST_EMPTY(&manager->followers);
    if (is_followed)
        commands_watch(&manager->commands, manager->now);
    manager->dirty |= sharing_review(&manager->sharing, &manager->commands, manager->now);
    if (manager->now >= manager->next_sample ||
        (manager->next_sample == NEVER && manager->sharing.waits_for_elastic))
        idleness_look(manager);
    if (manager->dirty || manager->now >= manager->next_decision) {
        if (manager->now >= manager->next_review)
            queue_review(manager);
        else if (manager->absent_count > 0 && !TAILQ_EMPTY(&manager->ledger.queue))
            holders_sweep(manager);
        do {
            decide_once(manager);
            if (manager->now >= manager->next_sample)
                idleness_look(manager);
        } while (manager->dirty);
        manager_wake_by(manager, manager->next_review);
    }
    manager_wake_by(manager, manager->commands.deadline);
    if (is_followed)
        report_commands(manager);
    manager->deadline = manager->next_decision < manager->next_sample ? manager->next_decision
                                                                      : manager->next_sample;
    if (manager->changes.end > 0)
        report_flush(manager);
}
