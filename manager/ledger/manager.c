/* Takes in what clients say of their leases, and runs a decision. */
#include "manager/ledger/manager_parts.h"

#include "base/error.h"
#include "manager/ledger/backlog.h"
#include "manager/ledger/busy.h"
#include "manager/ledger/record.h"

#include <stdlib.h>

/* For this long, a successor believes how long its clients say that they have waited. */
#define HANDOVER_NS (5 * SECONDS)
#define BUSY_INTERVAL_NS (1 * SECONDS)
#define RETRY_NS (100 * MILLISECONDS)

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
    manager->scratch = calloc(SCRATCH_SETS, manager->ledger.words * sizeof(core_word));
    manager->promises = malloc(machine->core_count * sizeof *manager->promises);
    manager->shown = calloc(machine->core_count, sizeof *manager->shown);
    return manager->scratch && manager->promises && manager->shown ? status
                                                                   : FAIL_NO_MEMORY("the manager");
}

void manager_finish(struct manager *manager)
{
    while (!TAILQ_EMPTY(&manager->ledger.backlog))
        backlog_release(&manager->ledger, TAILQ_FIRST(&manager->ledger.backlog)->holder);
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        if (holder->watch != NULL)
            manager->host->unwatch(holder->watch);
    commands_finish(&manager->commands);
    sharing_finish(&manager->sharing);
    ledger_finish(&manager->ledger);
    policy_query_finish(&manager->decision);
    policy_query_finish(&manager->probe);
    want_cache_finish(&manager->wants);
    wire_release(&manager->reply);
    wire_release(&manager->changes);
    free(manager->scratch);
    free(manager->promises);
    free(manager->shown);
}

struct wire_buffer *reply_begin(struct manager *manager, enum wire_type type)
{
    wire_reset(&manager->reply);
    wire_begin(&manager->reply, type);
    return &manager->reply;
}

void reply_send(struct manager *manager, struct peer *peer)
{
    wire_end(&manager->reply);
    peer->send(peer, &manager->reply);
}

void reply_refusal(struct manager *manager, struct peer *peer, uint64_t tag, claim_status status)
{
    struct wire_buffer *reply = reply_begin(manager, WIRE_REFUSED);
    wire_put_number(reply, tag);
    wire_put_number(reply, status);
    wire_put_text(reply, claim_error());
    reply_send(manager, peer);
}

/* Reads what OPEN and REQUEST begin with. */
struct preamble {
    uint64_t tag;
    int64_t since;
};

static struct preamble get_preamble(const struct manager *manager, struct wire_reader *message)
{
    const uint64_t tag = wire_number(message), waited = wire_number(message);
    return (struct preamble){tag, waited < (uint64_t)manager->now ? manager->now - (int64_t)waited
                                                                  : manager->now};
}

static struct request *join_line(struct manager *manager, struct holder *holder,
                                 struct lease_record *lease, unsigned count,
                                 struct preamble preamble)
{
    const bool handover = manager->now - manager->started < HANDOVER_NS;
    struct request *request = ledger_add_request(&manager->ledger, holder, lease, count,
                                                 handover ? preamble.since : manager->now);
    if (request != NULL) {
        request->tag = preamble.tag;
        request->since = preamble.since;
        request->arrived = manager->now;
    }
    return request;
}

/* False if it has use for every core that is free. */
static bool leaves_a_choice(const struct ledger *ledger, const struct request *request)
{
    unsigned free_cores = 0;
    SET_FOREACH (core, request->holder->allowed, ledger->words)
        free_cores += ledger->cores[core].lease == NULL && !set_has(ledger->reserved, core);
    const struct want *want = request->asks[0].want;
    const struct demand *demand = want->demands;
    return free_cores > 1 &&
           (want->count > 1 || demand->curve != NULL || demand->memory_per_core > 0 ||
            demand->max_places < request->holder->profile.tile_count ||
            smaller(demand->max_cores, request->holder->profile.quota) < free_cores);
}

/* It takes about a millisecond, for which every client waits. */
static void look_for_other_programs(struct manager *manager, const struct request *request)
{
    if (manager->ledger.machine->simulated || manager->now < manager->next_busy_look ||
        !leaves_a_choice(&manager->ledger, request))
        return;
    manager->next_busy_look = manager->now + BUSY_INTERVAL_NS;
    busy_look(&manager->ledger);
}

static claim_status on_open(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    const struct preamble preamble = get_preamble(manager, message);
    const unsigned count = wire_below(message, LIMIT_CLAIMS + 1);
    if (count == 0)
        return FAIL(CLAIM_INVALID, "a request names no claim, or more than %d", LIMIT_CLAIMS);
    claim_status status = CLAIM_OK;
    struct request *request = NULL;
    if (peer->holder->user->claims + count > LIMIT_CLAIMS)
        status =
            FAIL(CLAIM_NOT_ENOUGH_RESOURCES, "a user may have at most %d claims", LIMIT_CLAIMS);
    else if ((request = join_line(manager, peer->holder, NULL, count, preamble)) == NULL)
        status = CLAIM_NO_MEMORY;
    for (unsigned i = 0; i < count; i++) {
        const uint64_t id = wire_number(message);
        const char *text = wire_text(message);
        message->failed |= id == 0;
        if (status == CLAIM_OK && request != NULL) {
            request->asks[i].id = id;
            status = want_from_text(&manager->wants, text, &request->asks[i].want);
        }
    }
    if (status != CLAIM_OK && request != NULL)
        ledger_remove_request(&manager->ledger, request);
    if (status != CLAIM_OK && !message->failed)
        reply_refusal(manager, peer, preamble.tag, status);
    manager->ledger.version++;
    if (status == CLAIM_OK && request != NULL)
        look_for_other_programs(manager, request);
    return wire_check(message);
}

/* The lease record that a message names. It must not be waiting for an answer. */
static struct lease_record *get_lease_record(struct peer *peer, struct wire_reader *message)
{
    struct lease_record *lease = ledger_find_lease(peer->holder, wire_number(message));
    if (lease != NULL && lease->request == NULL)
        return lease;
    error_record("a message names a claim that its sender does not hold, or is asking for");
    return NULL;
}

static claim_status on_request(struct manager *manager, struct peer *peer,
                               struct wire_reader *message)
{
    struct ledger *ledger = &manager->ledger;
    const struct preamble preamble = get_preamble(manager, message);
    struct lease_record *lease = get_lease_record(peer, message);
    if (lease == NULL)
        return CLAIM_INVALID;
    /* A client leaves out the commit of a change that lets go of nothing. */
    ledger_end_change(ledger, lease);
    notices_withdraw(manager, lease);
    struct request *request = join_line(manager, peer->holder, lease, 1, preamble);
    if (request == NULL)
        return CLAIM_NO_MEMORY;

    const char *text = wire_text(message);
    const struct numbering *numbering = &peer->holder->profile.numbering;
    const unsigned tile_count = peer->holder->profile.tile_count;
    request->home_tile = wire_below(message, tile_count);
    const unsigned favorite = wire_below(message, (uint64_t)NO_CORE + 1);
    request->favorite_core =
        favorite < numbering->count ? numbering_to_manager(numbering, favorite) : NO_CORE;
    request->sticky = wire_below(message, 2);
    wire_set(message, request->kept, numbering->words, tile_count);
    set_add(request->kept, request->home_tile);
    message->failed |= !set_within(request->kept, lease->now.tiles, ledger->words);
    if (wire_check(message) != CLAIM_OK)
        return CLAIM_INVALID;

    request->asks[0].id = lease->id;
    claim_status status = want_from_text(&manager->wants, text, &request->asks[0].want);
    if (status == CLAIM_OK && request->asks[0].want->exclusive &&
        !lease_record_is_exclusive(lease) && lease_record_has_loans(ledger, lease))
        status = FAIL(CLAIM_NOT_ENOUGH_RESOURCES,
                      "a claim cannot become exclusive while it lends or borrows cores");
    if (status != CLAIM_OK) {
        ledger_remove_request(ledger, request);
        reply_refusal(manager, peer, preamble.tag, status);
    } else if (!want_equal(request->asks[0].want, lease->now.want)) {
        ledger->version++;
    }
    return CLAIM_OK;
}

static void cancel_recalls(struct ledger *ledger, const struct lease_record *lease)
{
    SET_FOREACH (core, lease->now.cores, ledger->words)
        if (ledger->cores[core].lease == lease)
            ledger->cores[core].leaving_since = 0;
}

static claim_status on_end_of_change(struct manager *manager, struct peer *peer,
                                     struct wire_reader *message)
{
    struct lease_record *lease = get_lease_record(peer, message);
    if (lease == NULL)
        return CLAIM_INVALID;
    if (message->type == WIRE_ABORT && lease->changing) {
        holding_swap(&lease->now, &lease->before);
        cancel_recalls(&manager->ledger, lease);
        manager->ledger.version++;
    }
    ledger_end_change(&manager->ledger, lease);
    return wire_check(message);
}

static claim_status on_give_back(struct manager *manager, struct peer *peer,
                                 struct wire_reader *message)
{
    struct ledger *ledger = &manager->ledger;
    struct lease_record *lease = get_lease_record(peer, message);
    const struct numbering *numbering = &peer->holder->profile.numbering;
    const unsigned core = numbering_to_manager(numbering, wire_below(message, numbering->count));
    const bool idle = wire_below(message, 2);
    if (lease == NULL || wire_check(message) != CLAIM_OK)
        return CLAIM_INVALID;
    if (ledger_find_on_core(ledger, core, peer->holder) != lease)
        return CLAIM_OK;
    /* The cores that were recalled in its stead may now be its minimum. */
    if (ledger->cores[core].leaving_since == 0)
        cancel_recalls(ledger, lease);
    if (idle)
        set_add(lease->idle_tiles, holder_tile(ledger, peer->holder, core));
    ledger_let_go(ledger, lease, core);
    return CLAIM_OK;
}

static claim_status on_want_more(struct manager *manager, struct peer *peer,
                                 struct wire_reader *message)
{
    struct lease_record *lease = get_lease_record(peer, message);
    if (lease == NULL)
        return CLAIM_INVALID;
    set_remove(lease->idle_tiles, wire_below(message, peer->holder->profile.tile_count));
    manager->ledger.version++;
    return wire_check(message);
}

static claim_status on_close(struct manager *manager, struct peer *peer,
                             struct wire_reader *message)
{
    struct lease_record *lease = get_lease_record(peer, message);
    if (lease == NULL)
        return CLAIM_INVALID;
    ledger_remove_lease(&manager->ledger, lease);
    return wire_check(message);
}

void manager_allow_quiet_commit(struct manager *manager, struct lease_record *lease)
{
    if (manager->ledger.claim_count > 1 || !LIST_EMPTY(&manager->followers) ||
        holding_elasticity(&lease->now) != PLAIN)
        return;
    manager->quiet = lease;
    atomic_store(&lease->holder->shared_page->quiet_commit, QUIET_COMMIT_ALLOWED);
}

void manager_bar_quiet_commit(struct manager *manager)
{
    struct lease_record *lease = manager->quiet;
    manager->quiet = NULL;
    if (lease != NULL && atomic_exchange(&lease->holder->shared_page->quiet_commit,
                                         QUIET_COMMIT_BARRED) == QUIET_COMMIT_DONE)
        ledger_end_change(&manager->ledger, lease);
}

static claim_status on_parting(struct manager *manager, struct peer *peer,
                               struct wire_reader *message)
{
    (void)manager;
    const uint64_t serial = wire_number(message);
    peer->skips_next = serial <= peer->last_parting;
    peer->last_parting = peer->skips_next ? peer->last_parting : serial;
    return wire_check(message);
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
        [WIRE_COMMIT] = {on_end_of_change, PEER_CLIENT},
        [WIRE_ABORT] = {on_end_of_change, PEER_CLIENT},
        [WIRE_GIVE_BACK] = {on_give_back, PEER_CLIENT},
        [WIRE_WANT_MORE] = {on_want_more, PEER_CLIENT},
        [WIRE_CLOSE] = {on_close, PEER_CLIENT},
        [WIRE_PARTING] = {on_parting, PEER_CLIENT},
        [WIRE_USAGE] = {on_usage, PEER_CLIENT},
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
    if (peer->skips_next) {
        peer->skips_next = false;
        return CLAIM_OK;
    }
    manager_bar_quiet_commit(manager);
    promises_take_back(manager);
    if (peer->holder != NULL) {
        peer->holder->stopped = false;
        backlog_release(&manager->ledger, peer->holder);
    }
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
    promises_take_back(manager);
    claim_status status = promises_honour_old(manager);
    manager->dirty = false;
    manager->next_decision = NEVER;
    notices_find_dozers(manager);
    if (manager->time_cap_ns > 0)
        idleness_enforce_time_cap(manager);
    if (status == CLAIM_OK)
        status = queue_serve_lenders(manager);
    if (status == CLAIM_OK)
        status = ask_policy(manager);
    if (status != CLAIM_OK) {
        queue_refuse_all(manager, status);
        manager->dirty = false;
        manager_wake_by(manager, manager->now + RETRY_NS);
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
