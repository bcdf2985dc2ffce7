#include "manager/ledger/lease_messages.h"

#include "base/error.h"
#include "manager/ledger/busy.h"
#include "manager/ledger/notices.h"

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

static struct request *join_queue(struct manager *manager, struct holder *holder,
                                  struct lease_record *lease, unsigned count,
                                  struct preamble preamble)
{
    /* Only a new manager believes how long a client says that it has waited. */
    const bool takes_over = manager->now - manager->started < TAKEOVER_NS;
    struct request *request = ledger_add_request(&manager->ledger, holder, lease, count,
                                                 takes_over ? preamble.since : manager->now);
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
    manager->next_busy_look = manager->now + REVIEW_NS;
    busy_look(&manager->ledger);
}

claim_status on_open(struct manager *manager, struct peer *peer, struct wire_reader *message)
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
    else if ((request = join_queue(manager, peer->holder, NULL, count, preamble)) == NULL)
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
        reply_refusal(manager, peer, preamble.tag, status, 0);
    manager->ledger.version++;
    if (status == CLAIM_OK && request != NULL)
        look_for_other_programs(manager, request);
    return wire_check(message);
}

/* The lease record that a message names. It must not be waiting for an answer. */
static struct lease_record *get_lease(struct peer *peer, struct wire_reader *message)
{
    struct lease_record *lease = ledger_find_lease(peer->holder, wire_number(message));
    if (lease != NULL && lease->request == NULL)
        return lease;
    error_record("a message names a claim that its sender does not hold, or is asking for");
    return NULL;
}

claim_status on_request(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct ledger *ledger = &manager->ledger;
    const struct preamble preamble = get_preamble(manager, message);
    struct lease_record *lease = get_lease(peer, message);
    if (lease == NULL)
        return CLAIM_INVALID;
    /* A plain lease leaves out its commit. */
    ledger_end_change(ledger, lease);
    notices_withdraw(manager, lease);
    struct request *request = join_queue(manager, peer->holder, lease, 1, preamble);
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
        reply_refusal(manager, peer, preamble.tag, status, 0);
    } else if (!want_equal(request->asks[0].want, lease->now.want)) {
        ledger->version++;
    }
    return CLAIM_OK;
}

claim_status on_end_of_change(struct manager *manager, struct peer *peer,
                              struct wire_reader *message)
{
    struct lease_record *lease = get_lease(peer, message);
    if (lease == NULL)
        return CLAIM_INVALID;
    if (message->type == WIRE_ABORT && lease->changing) {
        holding_swap(&lease->now, &lease->before);
        ledger_cancel_recalls(&manager->ledger, lease);
        manager->ledger.version++;
    }
    ledger_end_change(&manager->ledger, lease);
    return wire_check(message);
}

/* They have been collected, as before any message. */
claim_status on_released(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    (void)manager, (void)peer;
    return wire_check(message);
}

claim_status on_want_more(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct lease_record *lease = get_lease(peer, message);
    if (lease == NULL)
        return CLAIM_INVALID;
    set_remove(lease->idle_tiles, wire_below(message, peer->holder->profile.tile_count));
    manager->ledger.version++;
    return wire_check(message);
}

claim_status on_close(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct lease_record *lease = get_lease(peer, message);
    if (lease == NULL)
        return CLAIM_INVALID;
    ledger_remove_lease(&manager->ledger, lease);
    return wire_check(message);
}

/* The request may have been answered meanwhile. */
claim_status on_cancel(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    const uint64_t tag = wire_number(message);
    ledger_ungroup(&manager->ledger, peer->holder);
    struct request *request;
    TAILQ_FOREACH (request, &manager->ledger.queue, link)
        request->cancelled |= request->holder == peer->holder && request->tag == tag;
    return wire_check(message);
}

claim_status on_job_part(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    /* A greeting repeats it, also for a lease that is being asked for. */
    struct lease_record *lease = ledger_find_lease(peer->holder, wire_number(message));
    if (lease == NULL)
        return FAIL(CLAIM_INVALID, "a message names a claim that its sender does not hold");
    const bool could_leave = lease->part.may_leave;
    job_part_get(message, &lease->part);
    manager->ledger.version += lease->part.may_leave != could_leave;
    return wire_check(message);
}
