#include "manager/ledger/notices.h"

#include "manager/ledger/handover.h"
#include "manager/ledger/jobs.h"

/* Each decision makes the arrangements anew, at about 0.15 us a core. Further idle cores go through
 * the manager. */
enum { MOST_ARRANGED = 64 };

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
        lease->allowed_delay = 2 * delay < 2 * GRACE_NS ? 2 * GRACE_NS
                               : 2 * delay > STALE_NS   ? STALE_NS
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

static void set_notices(struct ledger *ledger, const struct lease_record *lease, unsigned core,
                        uint32_t notices)
{
    const uint32_t posted = ledger->cores[core].notices;
    ledger->cores[core].notices = notices;
    if (notices != posted)
        shared_page_notify(holder_mailbox(lease->holder, core), notices & ~posted,
                           posted & ~notices);
}

void notices_withdraw(struct manager *manager, struct lease_record *lease)
{
    struct ledger *ledger = &manager->ledger;
    SET_FOREACH (core, lease->now.cores, ledger->words)
        if (ledger->cores[core].lease == lease && !handover_withdraw_offer(ledger, lease, core)) {
            ledger->cores[core].leaving_since = 0;
            set_notices(ledger, lease, core, 0);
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
    if (is_guest || lease->holder->profile.tiles != NULL) {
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
        else if (!handover_withdraw_offer(round->ledger, lease, core) && entry->leaving_since == 0)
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

/* Whether a core of its target may be added to what it has been offered or awaits. */
static bool has_room_for(const struct ledger *ledger, const struct lease_record *lease,
                         bool is_guest, unsigned held, unsigned core)
{
    const struct holder *holder = lease->holder;
    return held + holder->awaited < holding_demand(&lease->now)->max_cores &&
           holder->held + holder->awaited < holder->profile.quota &&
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
        /* The notice is there before the core, and so needs no wake-up of its own. */
        atomic_store(&holder_mailbox(lease->holder, core)->notices,
                     set_has(round->wanted, core) ? NOTICE_WANTED : 0);
        handover_offer_core(ledger, lease, core);
    }
}

static void await_leaving_cores(struct manager *manager, struct lease_record *lease,
                                const struct policy_outcome *outcome)
{
    const struct ledger *ledger = &manager->ledger;
    const unsigned held = set_size(lease->now.cores, ledger->words);
    for (unsigned i = 0; i < outcome->core_count; i++) {
        const unsigned core = outcome->cores[i];
        if (ledger->cores[core].leaving_since != 0 &&
            has_room_for(ledger, lease, outcome->is_guest, held, core))
            handover_arrange(manager, core, lease);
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

void notices_name_next_holders(struct manager *manager)
{
    const struct policy_query *decision = &manager->decision;
    if (!may_offer(manager))
        return;
    for (unsigned i = 0; i < decision->input.claim_count; i++)
        if (takes_notices(decision->leases[i]))
            await_leaving_cores(manager, decision->leases[i], &decision->outcomes[i]);
}

/* Whether the policy would let it have any one more core in its reach, and could recall that. */
static bool takes_any_core(const struct lease_record *lease, unsigned held)
{
    const struct demand *demand = holding_demand(&lease->now);
    return demand->kind == CLAIM_ANY_KIND && demand->memory_per_core == 0 &&
           demand->curve == NULL && !lease->out_of_turn && !lease->unresponsive &&
           (demand->elasticity == BACKGROUND || held >= demand->min_cores);
}

/* Takes the cores that it could use out of `unclaimed`, whether or not they can pass directly. */
static void await_idle_cores(struct round *round, struct lease_record *lease,
                             const struct policy_outcome *outcome, core_word *unclaimed)
{
    const struct ledger *ledger = round->ledger;
    const unsigned held = set_size(lease->now.cores, ledger->words);
    if (!wants_more(lease, outcome->core_count))
        return;
    find_reach(ledger, lease, outcome->is_guest, round->reach);
    for (unsigned word = 0; word < ledger->words; word++)
        round->reach[word] &=
            unclaimed[word] & lease->holder->allowed[word] & ~lease->now.cores[word];
    SET_FOREACH (core, round->reach, ledger->words) {
        if (round->manager->arrangements.count >= MOST_ARRANGED ||
            !has_room_for(ledger, lease, outcome->is_guest, held, core))
            return;
        set_remove(unclaimed, core);
        if (takes_notices(ledger->cores[core].lease) && ledger->cores[core].leaving_since == 0 &&
            takes_any_core(lease, held))
            handover_arrange(round->manager, core, lease);
    }
}

/* A wanted core that falls idle goes to the first elastic lease that could use it, or else to the
 * first background one. The next decision evens that out. Requests and commands would go first. */
static void name_next_of_idle_cores(struct round *round)
{
    const struct manager *manager = round->manager;
    const struct policy_query *decision = &manager->decision;
    const struct ledger *ledger = round->ledger;
    if (!TAILQ_EMPTY(&ledger->queue) || ledger->load_count > 0 ||
        decision->input.team_cores != NULL)
        return;
    core_word *unclaimed = round->target;
    for (unsigned word = 0; word < ledger->words; word++)
        unclaimed[word] = round->wanted[word] & ~ledger->reserved[word];
    for (enum elasticity kind = ELASTIC; kind <= BACKGROUND; kind++)
        for (unsigned i = 0; i < decision->input.claim_count; i++)
            if (takes_notices(decision->leases[i]) &&
                holding_elasticity(&decision->leases[i]->now) == kind)
                await_idle_cores(round, decision->leases[i], &decision->outcomes[i], unclaimed);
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
    for (unsigned i = 0; offers && i < count; i++)
        if (takes_notices(decision->leases[i]))
            offer_free_cores(&round, decision->leases[i], &decision->outcomes[i]);
    /* Before the notices, which may be obeyed at once. */
    notices_name_next_holders(manager);
    name_next_of_idle_cores(&round);
    for (unsigned i = 0; i < count; i++)
        if (takes_notices(decision->leases[i]))
            SET_FOREACH (core, decision->leases[i]->now.cores, words)
                set_notices(round.ledger, decision->leases[i], core, notices_for(&round, core));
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
    if (any_elastic)
        post_to_elastic(manager);
}
