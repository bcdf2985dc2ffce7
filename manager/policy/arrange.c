#include "manager/policy/arrange.h"

#include "manager/policy/displace.h"
#include "manager/policy/pick.h"

static const core_word *as_set(struct plan *plan, const unsigned *cores, unsigned count)
{
    set_assign(plan->source, plan->words, cores, count);
    return plan->source;
}

static void keep_from(struct plan *plan, struct allocation *allocation, const unsigned *cores,
                      unsigned count)
{
    if (allocation->count + count <= allocation->goal) {
        pick_listed(plan, allocation, cores, count, allocation->goal);
        return;
    }
    if (allocation->count == allocation->goal)
        return;
    const core_word *among = as_set(plan, cores, count);
    unsigned favorite = allocation->claim->favorite_core;
    if (favorite < plan->machine->core_count && set_has(among, favorite))
        pick_listed(plan, allocation, &favorite, 1, allocation->goal);
    pick_best(plan, allocation, among, allocation->goal);
}

/* A place without a core is paused, so a background claim first takes one on each that it can. */
static void cover_places(struct plan *plan, struct allocation *allocation, const core_word *among)
{
    const struct tile_table *tiles = allocation->tiles;
    for (unsigned i = 0; i < allocation->claim->kept_count && allocation->count < allocation->goal;
         i++) {
        unsigned tile = allocation->claim->kept_tiles[i];
        for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++)
            for (core_word bits = p->cores & among[p->word];
                 bits && !tile_meets(tiles, tile, allocation->own); bits &= bits - 1)
                pick_listed(plan, allocation, (unsigned[]){word_first(p->word, bits)}, 1,
                            allocation->goal);
    }
}

static void spread_out(struct plan *plan, struct allocation *allocation)
{
    const struct policy_claim *claim = allocation->claim;
    cover_places(plan, allocation, as_set(plan, claim->held, claim->held_count));
    for (unsigned word = 0; word < plan->words; word++)
        plan->source[word] = ~plan->held[word];
    cover_places(plan, allocation, plan->source);
    if (claim->role != POLICY_ASKING)
        return;
    allocation->min_places = allocation->demand->min_places;
    pick_listed(plan, allocation, claim->held, claim->held_count,
                smaller(allocation->goal, allocation->count + allocation_owed(allocation)));
    pick_best(plan, allocation, plan->source,
              smaller(allocation->goal, allocation->count + allocation_owed(allocation)));
    allocation->min_places = 0;
}

static void keep_held(struct plan *plan, struct allocation *allocation)
{
    if (allocation->spread > 1)
        spread_out(plan, allocation);
    keep_from(plan, allocation, allocation->claim->held, allocation->claim->held_count);
}

static bool follows_share(const struct allocation *allocation)
{
    return allocation->preferred != allocation->claim->held;
}

static void keep_share(struct plan *plan, struct allocation *allocation)
{
    for (unsigned i = 0; i < allocation->preferred_count; i++) {
        const unsigned *core = &allocation->preferred[i];
        if (plan_holds(plan, allocation->index, *core))
            pick_listed(plan, allocation, core, 1, allocation->goal);
    }
    keep_from(plan, allocation, allocation->preferred, allocation->preferred_count);
}

static bool complete(struct plan *plan, struct allocation *allocation)
{
    for (;;) {
        pick_best(plan, allocation, plan->free, allocation->goal);
        if (allocation->count == allocation->goal)
            return true;
        if (!displace_for(plan, allocation))
            return false;
    }
}

static bool is_loose(const struct plan *plan, const struct allocation *allocation)
{
    return allocation->max_places >= allocation->tiles->tile_count && !allocation->memory &&
           allocation->of_kind == plan->pool[CLAIM_ANY_KIND] &&
           allocation->allowed == plan->pool[CLAIM_ANY_KIND];
}

static bool rearrange(struct plan *plan, struct allocation *const *allocations, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        plan_vacate(plan, allocations[i]);
    /* A requester goes to the cores of its share, which make way for the others' shares. */
    for (unsigned i = 0; i < count; i++)
        if (follows_share(allocations[i]))
            keep_share(plan, allocations[i]);
    for (unsigned i = 0; i < count; i++)
        keep_held(plan, allocations[i]);
    /* Those with least choice go first. */
    for (unsigned loose = 0; loose < 2; loose++)
        for (unsigned i = 0; i < count; i++)
            if (is_loose(plan, allocations[i]) == loose && !complete(plan, allocations[i]))
                return false;
    return true;
}

static bool has_free_fast_core(const struct plan *plan)
{
    for (unsigned word = 0; word < plan->words; word++)
        if (plan->free[word] & plan->pool[CLAIM_PERFORMANCE][word])
            return true;
    return false;
}

static void trade_up(struct plan *plan, struct allocation *allocation, unsigned slow_core)
{
    unsigned count = allocation->count;
    plan_release(plan, slow_core);
    unsigned tile = allocation->tiles->tile_of[slow_core];
    if (allocation->spread <= 1 || tile_meets(allocation->tiles, tile, allocation->own))
        pick_best(plan, allocation, plan->pool[CLAIM_PERFORMANCE], count);
    if (allocation->count < count)
        plan_give(plan, allocation, slow_core);
}

static void use_free_fast_cores(struct plan *plan)
{
    for (unsigned core = 0; core < plan->machine->core_count; core++) {
        if (plan->owner[core] >= SAVED || set_has(plan->pool[CLAIM_PERFORMANCE], core))
            continue;
        struct allocation *allocation = &plan->allocations[plan->owner[core]];
        if (!allocation->movable || follows_share(allocation) ||
            core == allocation->claim->favorite_core)
            continue;
        if (!has_free_fast_core(plan))
            return;
        trade_up(plan, allocation, core);
    }
}

void arrange_allocations(struct plan *plan)
{
    unsigned count = 0;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        allocation->goal = allocation->count;
        if (allocation->movable && allocation->count &&
            (allocation->spread > 1 || !allocation_owns_exactly(allocation, allocation->preferred,
                                                                allocation->preferred_count)))
            plan->line[count++] = allocation;
    }
    plan_mark(plan);
    if (!rearrange(plan, plan->line, count))
        plan_undo(plan);
    if (plan->hybrid)
        use_free_fast_cores(plan);
}
