#include "manager/ledger/notices.h"

#include "manager/ledger/jobs.h"
#include "manager/ledger/promise.h"

/* One round of notices. */
struct round {
    struct manager *manager;
    struct ledger *ledger;
    core_word *target, *reach; /* of the current lease */
    core_word *wanted;         /* by a lease record that is not to have them */
};

static void set_unsettled(const struct manager *manager, struct lease_record *lease, bool unsettled)
{
    if (unsettled == lease->unsettled)
        return;
    lease->unsettled = unsettled;
    lease->unsettled_since = manager->now;
    /* Relaxed: it only tells the client to ask. */
    atomic_store_explicit(&lease->holder->shared_page->unsettled[shared_page_slot(lease->id)],
                          unsettled, memory_order_relaxed);
}

void notices_settle(struct manager *manager, struct lease_record *lease)
{
    /* A program with long steps gets twice its last delay next time, or it would never get its
     * share. */
    const int64_t delay = lease->unsettled ? manager->now - lease->unsettled_since : 0;
    if (lease->unsettled || lease->allowed_delay == 0)
        lease->allowed_delay = 2 * delay < 2 * GRACE_NS      ? 2 * GRACE_NS
                               : 2 * delay > LONGEST_STEP_NS ? LONGEST_STEP_NS
                                                             : 2 * delay;
    lease->unresponsive = false;
    lease->unsettled = true; /* whatever the slot's last lease left there */
    set_unsettled(manager, lease, false);
    lease->settled_version = manager->ledger.version;
}

static int64_t unresponsive_at(const struct lease_record *lease)
{
    if (!lease->unsettled || lease->unresponsive || lease->request != NULL ||
        holding_elasticity(&lease->now) != PLAIN)
        return NEVER;
    return lease->unsettled_since + (lease->allowed_delay ? lease->allowed_delay : 2 * GRACE_NS);
}

void notices_find_unresponsive(struct manager *manager)
{
    struct holder *holder;
    struct lease_record *lease;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link)
            if (manager->now >= unresponsive_at(lease)) {
                lease->unresponsive = true;
                manager->ledger.version++;
            }
}

bool notices_withdraw_offer(struct ledger *ledger, struct lease_record *lease, unsigned core)
{
    if (!ledger->cores[core].offered)
        return false;
    if (shared_page_take_offer(holder_mailbox(lease->holder, core), lease->id)) {
        ledger_release(ledger, core);
        return true;
    }
    ledger->cores[core].offered = false;
    return false;
}

static void set_notices(struct ledger *ledger, const struct lease_record *lease, unsigned core,
                        uint32_t notices, uint64_t offer_to)
{
    const uint32_t posted = ledger->cores[core].notices;
    ledger->cores[core].notices = notices;
    if (notices != posted || offer_to != 0)
        shared_page_notify(lease->holder->shared_page, holder_mailbox(lease->holder, core),
                           notices & ~posted, posted & ~notices, offer_to);
}

void notices_withdraw(struct manager *manager, struct lease_record *lease)
{
    struct ledger *ledger = &manager->ledger;
    SET_FOREACH (core, lease->now.cores, ledger->words)
        if (ledger->cores[core].lease == lease && !notices_withdraw_offer(ledger, lease, core)) {
            ledger->cores[core].leaving_since = 0;
            set_notices(ledger, lease, core, 0, 0);
        }
}

static bool wants_more(const struct lease_record *lease, unsigned count)
{
    const struct demand *demand = holding_demand(&lease->now);
    return !lease->unresponsive &&
           count < smaller(demand->max_cores, lease->holder->profile.quota) &&
           (demand->curve == NULL || count < demand->curve_count);
}

/* Whether an elastic lease could be offered the core. Only a guest reaches beyond its tiles. */
static bool is_in_reach(const struct ledger *ledger, const struct lease_record *lease,
                        bool is_guest, unsigned core)
{
    const unsigned tile = holder_tile(ledger, lease->holder, core);
    return (is_guest || set_has(lease->now.tiles, tile)) && !set_has(lease->idle_tiles, tile);
}

static void find_reach(const struct ledger *ledger, const struct lease_record *lease, bool is_guest,
                       core_word *reach)
{
    const struct machine *machine = ledger->machine;
    set_clear(reach, ledger->words);
    if (is_guest || lease->holder->profile.tile_of != NULL) {
        for (unsigned core = 0; core < machine->core_count; core++)
            if (holder_knows(lease->holder, core) && is_in_reach(ledger, lease, is_guest, core))
                set_add(reach, core);
        return;
    }
    SET_FOREACH (tile, lease->now.tiles, ledger->words)
        for (unsigned i = 0;
             !set_has(lease->idle_tiles, tile) && i < machine->tiles[tile].core_count; i++)
            set_add(reach, machine->tiles[tile].cores[i]);
}

static void mark_wanted(struct round *round, const struct lease_record *lease, bool is_guest)
{
    const core_word *allowed = lease->holder->allowed, *reach = allowed;
    if (holding_elasticity(&lease->now) != PLAIN) {
        find_reach(round->ledger, lease, is_guest, round->reach);
        reach = round->reach;
    }
    for (unsigned word = 0; word < round->ledger->words; word++)
        round->wanted[word] |= allowed[word] & reach[word] & ~round->target[word];
}

static void mark_recalls(struct round *round, struct lease_record *lease)
{
    const int64_t now = round->manager->now;
    bool recalling = false;
    SET_FOREACH (core, lease->now.cores, round->ledger->words) {
        struct ledger_core *entry = &round->ledger->cores[core];
        if (set_has(round->target, core))
            entry->leaving_since = 0;
        else if (!notices_withdraw_offer(round->ledger, lease, core) && entry->leaving_since == 0)
            entry->leaving_since = now;
        recalling |= entry->leaving_since != 0;
    }
    /* The recalled core may be in a long activity while another is idle, and would do as well. */
    for (unsigned word = 0; recalling && word < round->ledger->words; word++)
        round->wanted[word] |= lease->now.cores[word];
}

static uint32_t notices_for(const struct round *round, unsigned core)
{
    /* Once a core is recalled, that it is wanted too is not worth another wake-up. */
    if (round->ledger->cores[core].leaving_since != 0)
        return NOTICE_RECALLED |
               (round->ledger->cores[core].lease->out_of_turn ? NOTICE_OUT_OF_TURN : 0);
    return set_has(round->wanted, core) ? NOTICE_WANTED : 0;
}

/* Whether a core of its target may be added to what it has been offered or promised. */
static bool has_room_for(const struct ledger *ledger, const struct lease_record *lease,
                         bool is_guest, unsigned held, unsigned core)
{
    const struct holder *holder = lease->holder;
    return held + holder->promised < holding_demand(&lease->now)->max_cores &&
           holder->held + holder->promised < holder->profile.quota &&
           is_in_reach(ledger, lease, is_guest, core);
}

static void offer_free_cores(struct round *round, struct lease_record *lease,
                             const struct policy_outcome *outcome)
{
    struct ledger *ledger = round->ledger;
    unsigned held = set_size(lease->now.cores, ledger->words);
    for (unsigned i = 0; i < outcome->core_count; i++) {
        const unsigned core = outcome->cores[i];
        if (ledger->cores[core].lease != NULL ||
            !has_room_for(ledger, lease, outcome->is_guest, held, core))
            continue;
        held++;
        set_add(lease->now.cores, core);
        ledger_book(ledger, lease, core);
        ledger->cores[core].offered = true;
        set_notices(ledger, lease, core, notices_for(round, core), lease->id);
    }
}

static void promise_leaving_cores(struct manager *manager, struct lease_record *lease,
                                  const struct policy_outcome *outcome)
{
    const struct ledger *ledger = &manager->ledger;
    const unsigned held = set_size(lease->now.cores, ledger->words);
    for (unsigned i = 0; i < outcome->core_count; i++) {
        const unsigned core = outcome->cores[i];
        if (ledger->cores[core].leaving_since != 0 &&
            has_room_for(ledger, lease, outcome->is_guest, held, core))
            promise_make(manager, core, lease);
    }
}

/* While a request waits for a slow recall, the cores that came back sooner stay free. Offered
 * again, they might each be out whenever the others are in. */
static bool may_offer(const struct manager *manager)
{
    const struct ledger *ledger = &manager->ledger;
    for (unsigned core = 0; !TAILQ_EMPTY(&ledger->queue) && core < ledger->machine->core_count;
         core++)
        if (core_is_overdue(&ledger->cores[core], manager->now) &&
            !ledger->cores[core].lease->holder->stopped)
            return false;
    return true;
}

static bool is_elastic(const struct lease_record *lease)
{
    return lease != NULL && holding_elasticity(&lease->now) != PLAIN;
}

static bool takes_notices(const struct lease_record *lease)
{
    return is_elastic(lease) && !lease->changing && lease->request == NULL;
}

void notices_promise(struct manager *manager)
{
    const struct policy_query *decision = &manager->decision;
    if (manager->record == NULL || !may_offer(manager))
        return;
    for (unsigned i = 0; i < decision->input.claim_count; i++)
        if (takes_notices(decision->leases[i]))
            promise_leaving_cores(manager, decision->leases[i], &decision->outcomes[i]);
}

static void post_to_elastic(struct manager *manager)
{
    const struct policy_query *decision = &manager->decision;
    const unsigned words = manager->ledger.words, count = decision->input.claim_count;
    struct round round = {manager, &manager->ledger, manager->scratch, manager->scratch + words,
                          manager->scratch + (size_t)2 * words};
    /* An idle claim would go on taking turns if it were never asked for its cores. */
    set_copy(round.wanted, manager->ledger.team_cores, words);
    for (unsigned i = 0; i < count; i++) {
        struct lease_record *lease = decision->leases[i];
        const struct policy_outcome *outcome = &decision->outcomes[i];
        if (lease == NULL)
            continue;
        set_assign(round.target, words, outcome->cores, outcome->core_count);
        if (wants_more(lease, outcome->core_count))
            mark_wanted(&round, lease, outcome->is_guest);
        if (is_elastic(lease) && lease->request == NULL)
            mark_recalls(&round, lease);
    }
    const bool offers = may_offer(manager);
    for (unsigned i = 0; i < count; i++) {
        struct lease_record *lease = decision->leases[i];
        if (!takes_notices(lease))
            continue;
        if (offers)
            offer_free_cores(&round, lease, &decision->outcomes[i]);
        SET_FOREACH (core, lease->now.cores, words)
            set_notices(round.ledger, lease, core, notices_for(&round, core), 0);
    }
}

void notices_post(struct manager *manager)
{
    const struct policy_query *decision = &manager->decision;
    bool any_elastic = false;
    jobs_post(manager);
    for (unsigned i = 0; i < decision->input.claim_count; i++) {
        struct lease_record *lease = decision->leases[i];
        if (lease == NULL)
            continue;
        const bool news = lease->settled_version != manager->ledger.version;
        set_unsettled(manager, lease,
                      lease->unresponsive ||
                          ((decision->outcomes[i].should_ask || lease->is_in_the_way) && news));
        manager_wake_by(manager, unresponsive_at(lease));
        any_elastic |= is_elastic(lease);
    }
    if (any_elastic) {
        post_to_elastic(manager);
        notices_promise(manager);
    }
}
