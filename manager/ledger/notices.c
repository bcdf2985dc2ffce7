/* What holders are told unasked: recalls, offers, and that a request would change something. */
#include "manager/ledger/manager_parts.h"

#define LEAST_PATIENCE_NS (1 * SECONDS)
#define MOST_PATIENCE_NS (600 * SECONDS)

/* One round of notices. */
struct round {
    struct manager *manager;
    struct ledger *ledger;
    core_word *target, *reach; /* of the booking in hand */
    core_word *wanted;         /* by a booking that is not to have them */
};

static void set_unsettled(const struct manager *manager, struct booking *booking, bool unsettled)
{
    if (unsettled == booking->unsettled)
        return;
    booking->unsettled = unsettled;
    booking->unsettled_since = manager->now;
    /* Relaxed: it only tells the client to ask. */
    atomic_store_explicit(&booking->holder->board->unsettled[board_slot(booking->id)], unsettled,
                          memory_order_relaxed);
}

void notices_settle(struct manager *manager, struct booking *booking)
{
    /* A program with long steps is given as long next time, or it would never get its share. */
    const int64_t delay = booking->unsettled ? manager->now - booking->unsettled_since : 0;
    if (booking->unsettled || booking->patience == 0)
        booking->patience = 2 * delay < LEAST_PATIENCE_NS  ? LEAST_PATIENCE_NS
                            : 2 * delay > MOST_PATIENCE_NS ? MOST_PATIENCE_NS
                                                           : 2 * delay;
    booking->dozing = false;
    booking->unsettled = true; /* whatever the slot's last lease left there */
    set_unsettled(manager, booking, false);
    booking->settled_version = manager->ledger.version;
}

static int64_t dozes_at(const struct booking *booking)
{
    if (!booking->unsettled || booking->dozing || booking->request != NULL ||
        holding_elasticity(&booking->now) != PLAIN)
        return NEVER;
    return booking->unsettled_since + (booking->patience ? booking->patience : LEAST_PATIENCE_NS);
}

void notices_find_dozers(struct manager *manager)
{
    struct holder *holder;
    struct booking *booking;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        TAILQ_FOREACH (booking, &holder->bookings, link)
            if (manager->now >= dozes_at(booking)) {
                booking->dozing = true;
                manager->ledger.version++;
            }
}

bool notices_withdraw_offer(struct ledger *ledger, struct booking *booking, unsigned core)
{
    if (!ledger->cores[core].offered)
        return false;
    if (board_take_offer(holder_post(booking->holder, core), booking->id)) {
        ledger_release(ledger, core);
        return true;
    }
    ledger->cores[core].offered = false;
    return false;
}

static void set_notices(struct ledger *ledger, const struct booking *booking, unsigned core,
                        uint32_t notices, uint64_t offer_to)
{
    const uint32_t posted = ledger->cores[core].notices;
    ledger->cores[core].notices = notices;
    if (notices != posted || offer_to != 0)
        board_post(holder_post(booking->holder, core), notices & ~posted, posted & ~notices,
                   offer_to);
}

void notices_withdraw(struct manager *manager, struct booking *booking)
{
    struct ledger *ledger = &manager->ledger;
    SET_FOREACH (core, booking->now.cores, ledger->words)
        if (ledger->cores[core].booking == booking &&
            !notices_withdraw_offer(ledger, booking, core)) {
            ledger->cores[core].leaving_since = 0;
            set_notices(ledger, booking, core, 0, 0);
        }
}

static bool is_hungry(const struct booking *booking, unsigned count)
{
    const struct demand *demand = holding_demand(&booking->now);
    return !booking->dozing && count < smaller(demand->max_cores, booking->holder->profile.quota) &&
           (demand->curve == NULL || count < demand->curve_count);
}

/* The cores that an elastic booking could be offered: those of its tiles that are not idle. */
static void find_reach(const struct ledger *ledger, const struct booking *booking, core_word *reach)
{
    const struct machine *machine = ledger->machine;
    const unsigned *tile_of = booking->holder->profile.tile_of;
    set_clear(reach, ledger->words);
    if (tile_of != NULL) {
        for (unsigned core = 0; core < machine->core_count; core++)
            if (set_has(booking->now.tiles, tile_of[core]) &&
                !set_has(booking->idle_tiles, tile_of[core]))
                set_add(reach, core);
        return;
    }
    SET_FOREACH (tile, booking->now.tiles, ledger->words)
        for (unsigned i = 0;
             !set_has(booking->idle_tiles, tile) && i < machine->tiles[tile].core_count; i++)
            set_add(reach, machine->tiles[tile].cores[i]);
}

static void note_hunger(struct round *round, const struct booking *booking)
{
    const core_word *allowed = booking->holder->allowed, *reach = allowed;
    if (holding_elasticity(&booking->now) != PLAIN) {
        find_reach(round->ledger, booking, round->reach);
        reach = round->reach;
    }
    for (unsigned word = 0; word < round->ledger->words; word++)
        round->wanted[word] |= allowed[word] & reach[word] & ~round->target[word];
}

static void mark_recalls(struct round *round, struct booking *booking)
{
    const int64_t now = round->manager->now;
    bool recalling = false;
    SET_FOREACH (core, booking->now.cores, round->ledger->words) {
        struct ledger_core *entry = &round->ledger->cores[core];
        if (set_has(round->target, core))
            entry->leaving_since = 0;
        else if (!notices_withdraw_offer(round->ledger, booking, core) && entry->leaving_since == 0)
            entry->leaving_since = now;
        recalling |= entry->leaving_since != 0;
    }
    /* The recalled core may be in a long activity while another is idle, and would do as well. */
    for (unsigned word = 0; recalling && word < round->ledger->words; word++)
        round->wanted[word] |= booking->now.cores[word];
}

static uint32_t notices_for(const struct round *round, unsigned core)
{
    /* Once a core is recalled, that it is wanted too is not worth another ring. */
    if (round->ledger->cores[core].leaving_since != 0)
        return NOTICE_RECALLED |
               (round->ledger->cores[core].booking->out_of_turn ? NOTICE_OUT_OF_TURN : 0);
    return set_has(round->wanted, core) ? NOTICE_WANTED : 0;
}

/* Whether a core of its target may be added to what it has been offered or promised. */
static bool has_room_for(const struct ledger *ledger, const struct booking *booking, unsigned held,
                         unsigned core)
{
    const struct holder *holder = booking->holder;
    const unsigned tile = holder_tile(ledger, holder, core);
    return held + holder->promised < holding_demand(&booking->now)->max_cores &&
           holder->held + holder->promised < holder->profile.quota &&
           set_has(booking->now.tiles, tile) && !set_has(booking->idle_tiles, tile);
}

static void offer_free_cores(struct round *round, struct booking *booking,
                             const struct policy_outcome *outcome)
{
    struct ledger *ledger = round->ledger;
    unsigned held = set_size(booking->now.cores, ledger->words);
    for (unsigned i = 0; i < outcome->core_count; i++) {
        const unsigned core = outcome->cores[i];
        if (ledger->cores[core].booking != NULL || !has_room_for(ledger, booking, held, core))
            continue;
        held++;
        set_add(booking->now.cores, core);
        ledger_book(ledger, booking, core);
        ledger->cores[core].offered = true;
        set_notices(ledger, booking, core, notices_for(round, core), booking->id);
    }
}

static void promise_leaving_cores(struct manager *manager, struct booking *booking,
                                  const struct policy_outcome *outcome)
{
    const struct ledger *ledger = &manager->ledger;
    const unsigned held = set_size(booking->now.cores, ledger->words);
    for (unsigned i = 0; i < outcome->core_count; i++) {
        const unsigned core = outcome->cores[i];
        if (ledger->cores[core].leaving_since != 0 && has_room_for(ledger, booking, held, core))
            promise_make(manager, core, booking);
    }
}

/* While a request waits for a slow recall, the cores that came back sooner stay free. Lent again,
 * they might each be out whenever the others are in. */
static bool may_lend(const struct manager *manager)
{
    const struct ledger *ledger = &manager->ledger;
    for (unsigned core = 0; !TAILQ_EMPTY(&ledger->line) && core < ledger->machine->core_count;
         core++)
        if (core_is_overdue(&ledger->cores[core], manager->now) &&
            !ledger->cores[core].booking->holder->stopped)
            return false;
    return true;
}

static bool is_elastic(const struct booking *booking)
{
    return booking != NULL && holding_elasticity(&booking->now) != PLAIN;
}

static bool takes_notices(const struct booking *booking)
{
    return is_elastic(booking) && !booking->changing && booking->request == NULL;
}

void notices_promise(struct manager *manager)
{
    const struct question *decision = &manager->decision;
    if (manager->record == NULL || !may_lend(manager))
        return;
    for (unsigned i = 0; i < decision->input.claim_count; i++)
        if (takes_notices(decision->bookings[i]))
            promise_leaving_cores(manager, decision->bookings[i], &decision->outcomes[i]);
}

static void post_to_elastic(struct manager *manager)
{
    const struct question *decision = &manager->decision;
    const unsigned words = manager->ledger.words, count = decision->input.claim_count;
    struct round round = {manager, &manager->ledger, manager->scratch, manager->scratch + words,
                          manager->scratch + (size_t)2 * words};
    /* An idle claim would go on taking turns if it were never asked for its cores. */
    set_copy(round.wanted, manager->ledger.team_cores, words);
    for (unsigned i = 0; i < count; i++) {
        struct booking *booking = decision->bookings[i];
        const struct policy_outcome *outcome = &decision->outcomes[i];
        if (booking == NULL)
            continue;
        set_assign(round.target, words, outcome->cores, outcome->core_count);
        if (is_hungry(booking, outcome->core_count))
            note_hunger(&round, booking);
        if (is_elastic(booking) && booking->request == NULL)
            mark_recalls(&round, booking);
    }
    const bool lends = may_lend(manager);
    for (unsigned i = 0; i < count; i++) {
        struct booking *booking = decision->bookings[i];
        if (!takes_notices(booking))
            continue;
        if (lends)
            offer_free_cores(&round, booking, &decision->outcomes[i]);
        SET_FOREACH (core, booking->now.cores, words)
            set_notices(round.ledger, booking, core, notices_for(&round, core), 0);
    }
}

void notices_post(struct manager *manager)
{
    const struct question *decision = &manager->decision;
    bool any_elastic = false;
    for (unsigned i = 0; i < decision->input.claim_count; i++) {
        struct booking *booking = decision->bookings[i];
        if (booking == NULL)
            continue;
        const bool news = booking->settled_version != manager->ledger.version;
        set_unsettled(manager, booking,
                      booking->dozing || (decision->outcomes[i].should_ask && news));
        manager_wake_by(manager, dozes_at(booking));
        any_elastic |= is_elastic(booking);
    }
    if (any_elastic) {
        post_to_elastic(manager);
        notices_promise(manager);
    }
}
