/* Who is granted, in which alternative. Afterwards each movable seat owns its minimum. */
#include "manager/policy/plan.h"

#include <stdlib.h>

/* Of fill_elsewhere(), for the whole line: the oldest waiters get them. */
enum { MOST_RETRIES = 64 };

/* Claims that are granted all together or not at all. Most stand alone. */
struct party {
    struct seat *seats;
    unsigned count;
};

static bool is_asking(const struct seat *seat)
{
    return seat->claim->stance == POLICY_ASKING;
}

static struct party party_from(const struct plan *plan, struct seat *first)
{
    const struct seat *end = plan->seats + plan->input->claim_count;
    struct party party = {.seats = first, .count = 1};
    for (const struct seat *seat = first; seat + 1 < end; seat++, party.count++)
        if (!seat->claim->with_next || !is_asking(seat) || !is_asking(seat + 1))
            break;
    return party;
}

static bool fill(struct plan *plan, struct seat *seat, unsigned goal)
{
    while (seat->count < goal) {
        if (!pick_one_more(plan, seat))
            return false;
        /* With its tiles settled there is nothing left to choose, so the rest come at once. */
        if (seat->places == seat->max_places && seat->preferred_next == seat->preferred_count)
            pick_best(plan, seat, plan->free, goal);
    }
    return true;
}

/* Its first choice of tiles may be too small, so it starts afresh on each of the others. */
static bool fill_elsewhere(struct plan *plan, struct seat *seat)
{
    const struct tile_table *tiles = seat->tiles;
    if (seat->max_places >= tiles->tile_count)
        return false;
    unsigned preferred_count = seat->preferred_count;
    bool filled = false;
    seat->preferred_count = 0;
    for (unsigned tile = 0; tile < tiles->tile_count && !filled && plan->retries_left; tile++) {
        plan->retries_left--;
        plan_vacate(plan, seat);
        if (seat->places == seat->max_places)
            break;
        for (unsigned word = 0; word < plan->words; word++)
            plan->source[word] = 0;
        tile_add_to(tiles, tile, plan->source);
        pick_best(plan, seat, plan->source, 1);
        filled = seat->count && fill(plan, seat, seat->least);
    }
    seat->preferred_count = preferred_count;
    return filled;
}

/* For a seat that owns nothing. On failure it owns nothing again, and `why` says what it got. */
static bool meet_minimum(struct plan *plan, struct seat *seat, struct policy_outcome *why)
{
    why->alternative = seat->alternative;
    why->obstacle = OBSTACLE_NONE;
    seat->movable = seat->least > 0;
    if (!seat->movable)
        return (why->obstacle = refusal_by_count(plan, seat, &why->available)) == OBSTACLE_NONE;

    unsigned room = smaller(seat_room(seat), plan->free_count);
    if (fill(plan, seat, smaller(room, seat->least)) && room >= seat->least)
        return true;
    why->available = seat->count;
    if (room >= seat->least && plan->intricate) {
        if (fill_elsewhere(plan, seat) || search_minimums(plan))
            return true;
    }
    plan_vacate(plan, seat);
    seat->movable = false;
    why->obstacle = refusal_by_plan(plan, seat);
    return false;
}

/* The first alternative below `end` that can be met. `why` is about the easiest that failed. */
static bool meet_any(struct plan *plan, struct seat *seat, unsigned end, struct policy_outcome *why)
{
    unsigned easiest = UINT_MAX;
    for (unsigned alternative = seat->first_possible; alternative < end; alternative++) {
        struct policy_outcome attempt = *why;
        seat_adopt(plan, seat, alternative);
        if (meet_minimum(plan, seat, &attempt))
            return true;
        unsigned ignored;
        bool hopeless = easiest != UINT_MAX && refusal_by_count(plan, seat, &ignored);
        if (!hopeless && (easiest == UINT_MAX || seat->threshold < easiest)) {
            easiest = smaller(seat->threshold, UINT_MAX - 1);
            *why = attempt;
        }
    }
    return false;
}

static bool is_possible(struct plan *plan, struct seat *seat, struct policy_outcome *why)
{
    why->alternative = seat->alternative;
    why->obstacle = refusal_by_count(plan, seat, &why->available);
    if (why->obstacle != OBSTACLE_NONE)
        return false;
    if (!plan->intricate && seat->demand->kind == CLAIM_ANY_KIND)
        return true;
    /* The same steps that would place it, so that nobody waits for what they would never find. */
    seat->least = seat->threshold;
    bool met = meet_minimum(plan, seat, why);
    plan_vacate(plan, seat);
    seat->movable = false;
    return met;
}

static void refuse(struct plan *plan, struct party party, const struct seat *culprit,
                   struct policy_outcome why)
{
    for (struct seat *seat = party.seats; seat < party.seats + party.count; seat++) {
        struct policy_outcome *outcome = &plan->outcomes[seat->index];
        outcome->verdict = why.verdict;
        outcome->obstacle = seat == culprit ? why.obstacle : OBSTACLE_PARTNER;
        outcome->available = seat == culprit ? why.available : 0;
        outcome->alternative = seat == culprit ? why.alternative : 0;
    }
}

/* Returns the first that cannot be met, or NULL. Those before it own their minimum. */
static struct seat *meet_party(struct plan *plan, struct party party, struct policy_outcome *why)
{
    for (struct seat *seat = party.seats; seat < party.seats + party.count; seat++)
        if (!meet_any(plan, seat, seat->claim->demand_count, why))
            return seat;
    return NULL;
}

static void vacate_party(struct plan *plan, struct party party)
{
    for (struct seat *seat = party.seats; seat < party.seats + party.count; seat++) {
        plan_vacate(plan, seat);
        seat->movable = false;
    }
}

static void screen_party(struct plan *plan, struct party party)
{
    struct policy_outcome why = {.verdict = POLICY_NEVER};
    for (struct seat *seat = party.seats; seat < party.seats + party.count; seat++)
        for (seat->first_possible = 0;; seat->first_possible++) {
            if (seat->first_possible == seat->claim->demand_count) {
                refuse(plan, party, seat, why);
                return;
            }
            plan->intricate = false;
            plan->retries_left = MOST_RETRIES;
            seat_adopt(plan, seat, seat->first_possible);
            if (is_possible(plan, seat, &why))
                break;
        }
    if (party.count > 1 && meet_party(plan, party, &why))
        refuse(plan, party, NULL, why);
    vacate_party(plan, party);
}

void admit_screen(struct plan *plan)
{
    for (unsigned i = 0; i < plan->input->claim_count;) {
        struct party party = party_from(plan, &plan->seats[i]);
        if (is_asking(party.seats))
            screen_party(plan, party);
        i += party.count;
    }
    plan->intricate = false;
}

/* Meets an alternative from the cores that it holds, which nobody can deny it. */
static bool settle_on_held(struct plan *plan, struct seat *seat, unsigned alternative)
{
    const struct policy_claim *claim = seat->claim;
    seat_adopt(plan, seat, alternative);
    unsigned ignored;
    if (is_asking(seat) && refusal_by_count(plan, seat, &ignored) != OBSTACLE_NONE)
        return false;
    pick_listed(plan, seat, claim->held, claim->held_count, seat->least);
    if (seat->count < seat->least) {
        plan_vacate(plan, seat);
        return false;
    }
    seat->movable = !seat_is(seat, BACKGROUND);
    return true;
}

static void seat_holder(struct plan *plan, struct seat *seat, bool holders_stay)
{
    const struct policy_claim *claim = seat->claim;
    bool stays = claim->stance == POLICY_FIXED ||
                 (holders_stay && claim->demands[claim->alternative].elasticity == PLAIN);
    if (stays || !settle_on_held(plan, seat, claim->alternative))
        seat_freeze(plan, seat);
}

/* Until its turn comes, a requester that may yet be refused keeps all that it holds. */
static void seat_requester(struct plan *plan, struct seat *seat)
{
    const struct policy_claim *claim = seat->claim;
    if (!claim->held_count)
        return;
    plan_vacate(plan, seat);
    for (unsigned choice = seat->first_possible; choice < claim->demand_count; choice++)
        if (settle_on_held(plan, seat, choice))
            return;
    seat_freeze(plan, seat);
}

/* A seat that has an alternative tries for those before it. */
static void improve(struct plan *plan, struct seat *seat)
{
    unsigned alternative = seat->alternative;
    if (alternative <= seat->first_possible)
        return;
    struct policy_outcome why = {0};
    plan_mark(plan);
    plan_vacate(plan, seat);
    if (meet_any(plan, seat, alternative, &why))
        return;
    seat_adopt(plan, seat, alternative);
    seat->movable = !seat_is(seat, BACKGROUND);
    plan_undo(plan);
}

/* The memory of the cores that it has saved. If it is still short, then also what is left on nodes
 * that lack the memory for one more: smaller requests would keep taking that. */
static void save_memory(struct plan *plan, const struct seat *seat)
{
    const struct machine *machine = plan->machine;
    bool is_short = seat->count < smaller(seat->least, seat->count + seat_room(seat));
    for (unsigned core = 0; is_short && core < machine->core_count; core++) {
        unsigned node = machine->cores[core].node;
        uint64_t left = plan_memory_left(plan, node);
        if (seat_may_use(seat, core) && left < seat->memory &&
            machine->nodes[node].memory >= seat->memory)
            plan->saved_memory[node] += left;
    }
    for (unsigned core = 0; core < machine->core_count; core++)
        if (set_has(seat->own, core) && !plan_holds(plan, seat->index, core))
            plan->saved_memory[machine->cores[core].node] += seat->memory;
}

/* Gives a refused party what there is of its minimums, and notes those cores in plan->saved. */
static void note_savings(struct plan *plan, struct party party)
{
    for (struct seat *seat = party.seats; seat < party.seats + party.count; seat++) {
        if (!seat->claim->saves_up || !plan->free_count)
            continue;
        seat_adopt(plan, seat, seat->first_possible);
        unsigned goal = smaller(seat->least, seat_room(seat));
        pick_listed(plan, seat, seat->claim->held, seat->claim->held_count, goal);
        for (unsigned word = 0; word < plan->words; word++)
            plan->source[word] = ~plan->held[word];
        pick_best(plan, seat, plan->source, goal);
        pick_best(plan, seat, plan->free, goal);
        seat->saved = excess(seat->count, seat->claim->held_count);
        for (unsigned word = 0; word < plan->words; word++)
            plan->saved[word] |= seat->own[word];
    }
    for (struct seat *seat = party.seats; seat < party.seats + party.count; seat++)
        if (seat->claim->saves_up && seat->demand && seat->memory)
            save_memory(plan, seat);
}

static void set_savings_aside(struct plan *plan, struct party party)
{
    for (unsigned word = 0; word < plan->words; word++) {
        for (core_word bits = plan->saved[word] & plan->free[word]; bits; bits &= bits - 1) {
            plan->owner[word_first(word, bits)] = SAVED;
            plan->free_count--;
        }
        plan->free[word] &= ~plan->saved[word];
    }
    for (struct seat *seat = party.seats; seat < party.seats + party.count; seat++) {
        seat->process->used += seat->saved;
        seat->user->used += seat->saved;
    }
}

static void unsave(struct plan *plan, unsigned core)
{
    set_remove(plan->saved, core);
    if (plan->owner[core] != SAVED)
        return;
    plan->owner[core] = NOBODY;
    set_add(plan->free, core);
    plan->free_count++;
    plan->dead_ends_hold = false;
}

static bool unsave_memory(struct plan *plan, unsigned node, uint64_t most)
{
    uint64_t freed = plan->saved_memory[node] < most ? plan->saved_memory[node] : most;
    plan->saved_memory[node] -= freed;
    plan->dead_ends_hold &= freed == 0;
    return freed > 0;
}

bool admit_release_saved(struct plan *plan)
{
    unsigned free_count = plan->free_count;
    bool any_memory = false;
    for (unsigned node = 0; node < plan->machine->node_count; node++)
        any_memory |= unsave_memory(plan, node, UINT64_MAX);
    for (unsigned word = 0; word < plan->words; word++)
        while (plan->saved[word])
            unsave(plan, word_first(word, plan->saved[word]));
    return any_memory || plan->free_count > free_count;
}

/* Saving up bars newcomers and growth. It does not make a plain claim leave a core idle. */
static void end_savings(struct plan *plan)
{
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct seat *seat = &plan->seats[i];
        seat->process->used -= seat->saved;
        seat->user->used -= seat->saved;
        seat->saved = 0;
        for (unsigned k = 0; seat_is(seat, PLAIN) && k < seat->claim->held_count; k++) {
            unsigned core = seat->claim->held[k];
            unsave(plan, core);
            if (seat->memory && !set_has(seat->own, core))
                unsave_memory(plan, plan->machine->cores[core].node, seat->memory);
        }
    }
}

static bool admit_party(struct plan *plan, struct party party)
{
    struct policy_outcome why = {.verdict = POLICY_NOT_NOW};
    plan_mark(plan);
    vacate_party(plan, party);
    const struct seat *culprit =
        party.seats->claim->only_saves ? party.seats : meet_party(plan, party, &why);
    if (!culprit)
        return true;
    refuse(plan, party, culprit, why);
    vacate_party(plan, party);
    note_savings(plan, party);
    vacate_party(plan, party);
    /* Those that were displaced go back, which frees the cores that the party holds. */
    for (struct seat *seat = party.seats; seat < party.seats + party.count; seat++)
        seat_drop_terms(seat);
    plan_undo(plan);
    set_savings_aside(plan, party);
    return false;
}

static int by_turn(const void *left, const void *right)
{
    const struct seat *a = *(struct seat *const *)left, *b = *(struct seat *const *)right;
    if (a->claim->turn != b->claim->turn)
        return a->claim->turn < b->claim->turn ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* Puts the first seat of each party that may be granted into plan->line. */
static unsigned form_line(struct plan *plan)
{
    unsigned length = 0;
    for (unsigned i = 0; i < plan->input->claim_count;) {
        struct party party = party_from(plan, &plan->seats[i]);
        if (is_asking(party.seats) && plan->outcomes[i].verdict != POLICY_NEVER) {
            for (unsigned k = i; k < i + party.count; k++)
                plan->outcomes[k] = (struct policy_outcome){.share = plan->outcomes[k].share};
            if (party.count == 1)
                seat_requester(plan, party.seats);
            plan->line[length++] = party.seats;
        }
        i += party.count;
    }
    if (length > 1)
        qsort(plan->line, length, sizeof *plan->line, by_turn);
    return length;
}

/* True if anyone was refused. */
static bool serve_line(struct plan *plan)
{
    bool any_refused = false, share_is_due = false;
    for (unsigned i = 0, length = form_line(plan); i < length; i++) {
        struct seat *seat = plan->line[i];
        struct party party = party_from(plan, seat);
        if (seat->demand) {
            improve(plan, seat);
        } else if (share_is_due && !seat->has_share) {
            /* What it would take is part of the moves that make way for an older waiter. */
            refuse(plan, party, seat,
                   (struct policy_outcome){.verdict = POLICY_NOT_NOW,
                                           .obstacle = OBSTACLE_HOLDERS,
                                           .alternative = seat->first_possible});
        } else if (!admit_party(plan, party)) {
            any_refused = true;
            share_is_due |= seat->has_share && seat->claim->saves_up;
        }
    }
    return any_refused;
}

void admit_claims(struct plan *plan, bool holders_stay)
{
    unsigned claim_count = plan->input->claim_count;
    plan->retries_left = MOST_RETRIES;
    for (struct seat *seat = plan->seats; seat < plan->seats + claim_count; seat++)
        if (is_asking(seat))
            seat_freeze(plan, seat);
        else
            seat_holder(plan, seat, holders_stay);

    bool any_refused = serve_line(plan);
    for (struct seat *seat = plan->seats; !holders_stay && seat < plan->seats + claim_count; seat++)
        if (!is_asking(seat) && seat_is(seat, PLAIN))
            improve(plan, seat);
    if (any_refused)
        end_savings(plan);
}
