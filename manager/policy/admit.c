#include "manager/policy/admit.h"

#include "manager/policy/pick.h"
#include "manager/policy/refusal.h"
#include "manager/policy/search.h"

#include <stdlib.h>

/* Of fill_elsewhere(), for the whole line: the oldest waiters get them. */
enum { MOST_RETRIES = 64 };

/* Claims that are granted all together or not at all. Most stand alone. */
struct bundle {
    struct allocation *allocations;
    unsigned count;
};

static bool is_asking(const struct allocation *allocation)
{
    return allocation->claim->role == POLICY_ASKING;
}

static struct bundle bundle_from(const struct plan *plan, struct allocation *first)
{
    const struct allocation *end = plan->allocations + plan->input->claim_count;
    struct bundle bundle = {.allocations = first, .count = 1};
    for (const struct allocation *allocation = first; allocation + 1 < end;
         allocation++, bundle.count++)
        if (!allocation->claim->with_next || !is_asking(allocation) || !is_asking(allocation + 1))
            break;
    return bundle;
}

static bool fill(struct plan *plan, struct allocation *allocation, unsigned goal)
{
    while (allocation->count < goal) {
        if (!pick_one_more(plan, allocation))
            return false;
        /* With its tiles settled there is nothing left to choose, so the rest come at once. */
        if (allocation->places == allocation->max_places &&
            allocation->preferred_next == allocation->preferred_count)
            pick_best(plan, allocation, plan->free, goal);
    }
    return true;
}

/* Its first choice of tiles may be too small, so it starts afresh on each of the others. */
static bool fill_elsewhere(struct plan *plan, struct allocation *allocation)
{
    const struct tile_table *tiles = allocation->tiles;
    if (allocation->max_places >= tiles->tile_count)
        return false;
    unsigned preferred_count = allocation->preferred_count;
    bool filled = false;
    allocation->preferred_count = 0;
    for (unsigned tile = 0; tile < tiles->tile_count && !filled && plan->retries_left; tile++) {
        plan->retries_left--;
        plan_vacate(plan, allocation);
        if (allocation->places == allocation->max_places)
            break;
        set_clear(plan->source, plan->words);
        tile_add_to(tiles, tile, plan->source);
        pick_best(plan, allocation, plan->source, 1);
        filled = allocation->count && fill(plan, allocation, allocation->least);
    }
    allocation->preferred_count = preferred_count;
    return filled;
}

/* For an allocation that owns nothing. On failure it owns nothing again, and `why` says what it
 * got. */
static bool meet_minimum(struct plan *plan, struct allocation *allocation,
                         struct policy_outcome *why)
{
    why->alternative = allocation->alternative;
    why->obstacle = OBSTACLE_NONE;
    allocation->movable = allocation->least > 0;
    if (!allocation->movable)
        return (why->obstacle = refusal_by_count(plan, allocation, &why->available)) ==
               OBSTACLE_NONE;

    unsigned room = smaller(allocation_room(allocation), plan->free_count);
    if (fill(plan, allocation, smaller(room, allocation->least)) && room >= allocation->least)
        return true;
    why->available = allocation->count;
    if (room >= allocation->least && plan->needs_packing) {
        if (fill_elsewhere(plan, allocation) || search_minimums(plan))
            return true;
    }
    plan_vacate(plan, allocation);
    allocation->movable = false;
    why->obstacle = refusal_by_plan(plan, allocation);
    return false;
}

/* The first alternative below `end` that can be met. `why` is about the easiest that failed. */
static bool meet_any(struct plan *plan, struct allocation *allocation, unsigned end,
                     struct policy_outcome *why)
{
    unsigned easiest = UINT_MAX;
    for (unsigned alternative = allocation->first_possible; alternative < end; alternative++) {
        struct policy_outcome attempt = *why;
        allocation_adopt(plan, allocation, alternative);
        if (meet_minimum(plan, allocation, &attempt))
            return true;
        unsigned ignored;
        bool hopeless = easiest != UINT_MAX && refusal_by_count(plan, allocation, &ignored);
        if (!hopeless && (easiest == UINT_MAX || allocation->threshold < easiest)) {
            easiest = smaller(allocation->threshold, UINT_MAX - 1);
            *why = attempt;
        }
    }
    return false;
}

static bool is_possible(struct plan *plan, struct allocation *allocation,
                        struct policy_outcome *why)
{
    why->alternative = allocation->alternative;
    why->obstacle = refusal_by_count(plan, allocation, &why->available);
    if (why->obstacle != OBSTACLE_NONE)
        return false;
    if (!plan->needs_packing && allocation->demand->kind == CLAIM_ANY_KIND)
        return true;
    /* The same steps that would place it, so that nobody waits for what they would never find. */
    allocation->least = allocation->threshold;
    bool met = meet_minimum(plan, allocation, why);
    plan_vacate(plan, allocation);
    allocation->movable = false;
    return met;
}

static void refuse(struct plan *plan, struct bundle bundle, const struct allocation *unmet,
                   struct policy_outcome why)
{
    for (struct allocation *allocation = bundle.allocations;
         allocation < bundle.allocations + bundle.count; allocation++) {
        struct policy_outcome *outcome = &plan->outcomes[allocation->index];
        outcome->verdict = why.verdict;
        outcome->obstacle = allocation == unmet ? why.obstacle : OBSTACLE_PARTNER;
        outcome->available = allocation == unmet ? why.available : 0;
        outcome->alternative = allocation == unmet ? why.alternative : 0;
    }
}

/* Returns the first that cannot be met, or NULL. Those before it own their minimum. */
static struct allocation *meet_bundle(struct plan *plan, struct bundle bundle,
                                      struct policy_outcome *why)
{
    for (struct allocation *allocation = bundle.allocations;
         allocation < bundle.allocations + bundle.count; allocation++)
        if (!meet_any(plan, allocation, allocation->claim->demand_count, why))
            return allocation;
    return NULL;
}

static void vacate_bundle(struct plan *plan, struct bundle bundle)
{
    for (struct allocation *allocation = bundle.allocations;
         allocation < bundle.allocations + bundle.count; allocation++) {
        plan_vacate(plan, allocation);
        allocation->movable = false;
    }
}

static void screen_bundle(struct plan *plan, struct bundle bundle)
{
    struct policy_outcome why = {.verdict = POLICY_NEVER};
    for (struct allocation *allocation = bundle.allocations;
         allocation < bundle.allocations + bundle.count; allocation++)
        for (allocation->first_possible = 0;; allocation->first_possible++) {
            if (allocation->first_possible == allocation->claim->demand_count) {
                refuse(plan, bundle, allocation, why);
                return;
            }
            plan->needs_packing = false;
            plan->retries_left = MOST_RETRIES;
            allocation_adopt(plan, allocation, allocation->first_possible);
            if (is_possible(plan, allocation, &why))
                break;
        }
    if (bundle.count > 1 && meet_bundle(plan, bundle, &why))
        refuse(plan, bundle, NULL, why);
    vacate_bundle(plan, bundle);
}

void admit_screen(struct plan *plan)
{
    for (unsigned i = 0; i < plan->input->claim_count;) {
        struct bundle bundle = bundle_from(plan, &plan->allocations[i]);
        if (is_asking(bundle.allocations))
            screen_bundle(plan, bundle);
        i += bundle.count;
    }
    plan->needs_packing = false;
}

/* Meets an alternative from the cores that it holds, which no other claim may take. */
static bool settle_on_held(struct plan *plan, struct allocation *allocation, unsigned alternative)
{
    const struct policy_claim *claim = allocation->claim;
    allocation_adopt(plan, allocation, alternative);
    unsigned ignored;
    if (is_asking(allocation) && refusal_by_count(plan, allocation, &ignored) != OBSTACLE_NONE)
        return false;
    pick_listed(plan, allocation, claim->held, claim->held_count, allocation->least);
    if (allocation->count < allocation->least) {
        plan_vacate(plan, allocation);
        return false;
    }
    allocation->movable = !allocation_is(allocation, BACKGROUND);
    return true;
}

static void start_holder(struct plan *plan, struct allocation *allocation, bool holders_stay)
{
    const struct policy_claim *claim = allocation->claim;
    bool stays = claim->role == POLICY_FIXED ||
                 (holders_stay && claim->demands[claim->alternative].elasticity == PLAIN);
    if (stays || !settle_on_held(plan, allocation, claim->alternative))
        allocation_freeze(plan, allocation);
}

/* Until its turn comes, a requester that may yet be refused keeps all that it holds. */
static void start_requester(struct plan *plan, struct allocation *allocation)
{
    const struct policy_claim *claim = allocation->claim;
    if (!claim->held_count)
        return;
    plan_vacate(plan, allocation);
    for (unsigned choice = allocation->first_possible; choice < claim->demand_count; choice++)
        if (settle_on_held(plan, allocation, choice))
            return;
    allocation_freeze(plan, allocation);
}

/* An allocation that has an alternative tries for those before it. */
static void improve(struct plan *plan, struct allocation *allocation)
{
    unsigned alternative = allocation->alternative;
    if (alternative <= allocation->first_possible)
        return;
    struct policy_outcome why = {0};
    plan_mark(plan);
    plan_vacate(plan, allocation);
    if (meet_any(plan, allocation, alternative, &why))
        return;
    allocation_adopt(plan, allocation, alternative);
    allocation->movable = !allocation_is(allocation, BACKGROUND);
    plan_undo(plan);
}

/* The memory of the cores that it has saved. If it is still short, then also what is left on nodes
 * that lack the memory for one more: smaller requests would keep taking that. */
static void save_memory(struct plan *plan, const struct allocation *allocation)
{
    const struct machine *machine = plan->machine;
    bool is_short = allocation->count <
                    smaller(allocation->least, allocation->count + allocation_room(allocation));
    for (unsigned core = 0; is_short && core < machine->core_count; core++) {
        unsigned node = machine->cores[core].node;
        uint64_t left = plan_memory_left(plan, node);
        if (allocation_may_use(allocation, core) && left < allocation->memory &&
            machine->nodes[node].memory >= allocation->memory)
            plan->saved_memory[node] += left;
    }
    for (unsigned core = 0; core < machine->core_count; core++)
        if (set_has(allocation->own, core) && !plan_holds(plan, allocation->index, core))
            plan->saved_memory[machine->cores[core].node] += allocation->memory;
}

/* Gives a refused bundle what there is of its minimums, and notes those cores in plan->saved. */
static void note_savings(struct plan *plan, struct bundle bundle)
{
    for (struct allocation *allocation = bundle.allocations;
         allocation < bundle.allocations + bundle.count; allocation++) {
        if (!allocation->claim->saves_up || !plan->free_count)
            continue;
        allocation_adopt(plan, allocation, allocation->first_possible);
        unsigned goal = smaller(allocation->least, allocation_room(allocation));
        pick_listed(plan, allocation, allocation->claim->held, allocation->claim->held_count, goal);
        for (unsigned word = 0; word < plan->words; word++)
            plan->source[word] = ~plan->held[word];
        pick_best(plan, allocation, plan->source, goal);
        pick_best(plan, allocation, plan->free, goal);
        allocation->saved = excess(allocation->count, allocation->claim->held_count);
        for (unsigned word = 0; word < plan->words; word++)
            plan->saved[word] |= allocation->own[word];
    }
    for (struct allocation *allocation = bundle.allocations;
         allocation < bundle.allocations + bundle.count; allocation++)
        if (allocation->claim->saves_up && allocation->demand && allocation->memory)
            save_memory(plan, allocation);
}

static void set_savings_aside(struct plan *plan, struct bundle bundle)
{
    for (unsigned word = 0; word < plan->words; word++) {
        for (core_word bits = plan->saved[word] & plan->free[word]; bits; bits &= bits - 1) {
            plan->owner[word_first(word, bits)] = SAVED;
            plan->free_count--;
        }
        plan->free[word] &= ~plan->saved[word];
    }
    for (struct allocation *allocation = bundle.allocations;
         allocation < bundle.allocations + bundle.count; allocation++) {
        allocation->process->used += allocation->saved;
        allocation->user->used += allocation->saved;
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
        struct allocation *allocation = &plan->allocations[i];
        allocation->process->used -= allocation->saved;
        allocation->user->used -= allocation->saved;
        allocation->saved = 0;
        for (unsigned k = 0; allocation_is(allocation, PLAIN) && k < allocation->claim->held_count;
             k++) {
            unsigned core = allocation->claim->held[k];
            unsave(plan, core);
            if (allocation->memory && !set_has(allocation->own, core))
                unsave_memory(plan, plan->machine->cores[core].node, allocation->memory);
        }
    }
}

static bool admit_bundle(struct plan *plan, struct bundle bundle)
{
    struct policy_outcome why = {.verdict = POLICY_NOT_NOW};
    plan_mark(plan);
    vacate_bundle(plan, bundle);
    const struct allocation *unmet = bundle.allocations->claim->only_saves
                                         ? bundle.allocations
                                         : meet_bundle(plan, bundle, &why);
    if (!unmet)
        return true;
    refuse(plan, bundle, unmet, why);
    vacate_bundle(plan, bundle);
    note_savings(plan, bundle);
    vacate_bundle(plan, bundle);
    /* Those that were displaced go back, which frees the cores that the bundle holds. */
    for (struct allocation *allocation = bundle.allocations;
         allocation < bundle.allocations + bundle.count; allocation++)
        allocation_drop_terms(allocation);
    plan_undo(plan);
    set_savings_aside(plan, bundle);
    return false;
}

static int by_turn(const void *left, const void *right)
{
    const struct allocation *a = *(struct allocation *const *)left,
                            *b = *(struct allocation *const *)right;
    if (a->claim->turn != b->claim->turn)
        return a->claim->turn < b->claim->turn ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* Puts the first allocation of each bundle that may be granted into plan->line. */
static unsigned form_line(struct plan *plan)
{
    unsigned length = 0;
    for (unsigned i = 0; i < plan->input->claim_count;) {
        struct bundle bundle = bundle_from(plan, &plan->allocations[i]);
        if (is_asking(bundle.allocations) && plan->outcomes[i].verdict != POLICY_NEVER) {
            for (unsigned k = i; k < i + bundle.count; k++)
                plan->outcomes[k] = (struct policy_outcome){.share = plan->outcomes[k].share};
            if (bundle.count == 1)
                start_requester(plan, bundle.allocations);
            plan->line[length++] = bundle.allocations;
        }
        i += bundle.count;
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
        struct allocation *allocation = plan->line[i];
        struct bundle bundle = bundle_from(plan, allocation);
        if (allocation->demand) {
            improve(plan, allocation);
        } else if (share_is_due && !allocation->has_share) {
            /* What it would take is part of the moves that make way for an older waiter. */
            refuse(plan, bundle, allocation,
                   (struct policy_outcome){.verdict = POLICY_NOT_NOW,
                                           .obstacle = OBSTACLE_HOLDERS,
                                           .alternative = allocation->first_possible});
        } else if (!admit_bundle(plan, bundle)) {
            any_refused = true;
            share_is_due |= allocation->has_share && allocation->claim->saves_up;
        }
    }
    return any_refused;
}

void admit_claims(struct plan *plan, bool holders_stay)
{
    unsigned claim_count = plan->input->claim_count;
    plan->retries_left = MOST_RETRIES;
    for (struct allocation *allocation = plan->allocations;
         allocation < plan->allocations + claim_count; allocation++)
        if (is_asking(allocation))
            allocation_freeze(plan, allocation);
        else
            start_holder(plan, allocation, holders_stay);

    bool any_refused = serve_line(plan);
    for (struct allocation *allocation = plan->allocations;
         !holders_stay && allocation < plan->allocations + claim_count; allocation++)
        if (!is_asking(allocation) && allocation_is(allocation, PLAIN))
            improve(plan, allocation);
    if (any_refused)
        end_savings(plan);
}
