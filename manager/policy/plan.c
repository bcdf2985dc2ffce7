/* The terms of each allocation, and the counts that change with every core given or released. */
#include "manager/policy/plan.h"

#include "manager/policy/curve.h"

#include <string.h>

/* More than any node has, yet small enough to be summed over all cores. */
static const uint64_t MOST_MEMORY = (uint64_t)1 << 47;

static void note_touch(struct plan *plan, unsigned core)
{
    if (set_has(plan->touched, core))
        return;
    set_add(plan->touched, core);
    plan->owner_at_mark[core] = plan->owner[core];
}

void plan_give(struct plan *plan, struct allocation *allocation, unsigned core)
{
    unsigned tile = allocation->tiles->tile_of[core];
    if (allocation->demand && !tile_meets(allocation->tiles, tile, allocation->own)) {
        allocation->places += !set_has(allocation->kept, tile);
        allocation->uncovered -= set_has(allocation->required, tile);
    }
    note_touch(plan, core);
    plan->owner[core] = allocation->index;
    plan->free_count -= set_has(plan->free, core);
    set_remove(plan->free, core);
    set_add(allocation->own, core);
    allocation->count++;
    allocation->process->used++;
    allocation->user->used++;
    if (allocation->memory)
        plan->booked[plan->machine->cores[core].node] += allocation->memory;
}

void plan_release(struct plan *plan, unsigned core)
{
    struct allocation *allocation = &plan->allocations[plan->owner[core]];
    note_touch(plan, core);
    plan->owner[core] = NOBODY;
    if (set_has(plan->pool[CLAIM_ANY_KIND], core)) {
        set_add(plan->free, core);
        plan->free_count++;
    }
    set_remove(allocation->own, core);
    allocation->count--;
    allocation->process->used--;
    allocation->user->used--;
    if (allocation->memory)
        plan->booked[plan->machine->cores[core].node] -= allocation->memory;
    unsigned tile = allocation->tiles->tile_of[core];
    if (allocation->demand && !tile_meets(allocation->tiles, tile, allocation->own)) {
        allocation->places -= !set_has(allocation->kept, tile);
        allocation->uncovered += set_has(allocation->required, tile);
    }
}

void plan_vacate(struct plan *plan, struct allocation *allocation)
{
    for (unsigned word = 0; allocation->count; word++) {
        plan->dead_ends_hold = false;
        while (allocation->own[word])
            plan_release(plan, word_first(word, allocation->own[word]));
    }
    allocation->preferred_next = 0;
}

void plan_open(struct plan *plan)
{
    plan->free_count = 0;
    for (unsigned word = 0; word < plan->words; word++) {
        plan->free[word] = plan->pool[CLAIM_ANY_KIND][word];
        plan->free_count += word_size(plan->free[word]);
        plan->saved[word] = 0;
    }
    for (unsigned node = 0; node < plan->machine->node_count; node++)
        plan->booked[node] = plan->input->booked ? plan->input->booked[node] : 0;
    memset(plan->saved_memory, 0, plan->machine->node_count * sizeof *plan->saved_memory);
    plan->dead_ends_hold = plan->needs_packing = false;
}

void plan_close(struct plan *plan)
{
    for (unsigned core = 0; core < plan->machine->core_count; core++) {
        if (plan->owner[core] < SAVED)
            plan->allocations[plan->owner[core]].own[core / WORD_BITS] = 0;
        plan->owner[core] = NOBODY;
    }
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        allocation->count = allocation->process->used = allocation->user->used = 0;
        allocation->movable = false;
    }
}

void plan_mark(struct plan *plan)
{
    memset(plan->touched, 0, plan->words * sizeof *plan->touched);
}

void plan_undo(struct plan *plan)
{
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits = plan->touched[word]; bits; bits &= bits - 1) {
            unsigned core = word_first(word, bits), owner = plan->owner_at_mark[core];
            if (plan->owner[core] != NOBODY)
                plan_release(plan, core);
            if (owner != NOBODY)
                plan_give(plan, &plan->allocations[owner], core);
            plan->dead_ends_hold = false;
        }
}

static void set_memory(struct allocation *allocation, uint64_t per_core)
{
    allocation->memory = per_core < MOST_MEMORY ? per_core : MOST_MEMORY;
}

static bool is_in_reach(const struct plan *plan, const struct allocation *allocation, unsigned core)
{
    return set_has(allocation->allowed, core) && set_has(plan->pool[CLAIM_ANY_KIND], core);
}

static bool tile_allows(const struct allocation *allocation, unsigned tile, const core_word *among)
{
    const struct tile_table *tiles = allocation->tiles;
    for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++)
        if (p->cores & allocation->allowed[p->word] & among[p->word])
            return true;
    return false;
}

static void require_tile(struct allocation *allocation, unsigned tile)
{
    allocation->uncovered += !set_has(allocation->required, tile);
    set_add(allocation->required, tile);
}

/* A kept tile needs a core unless the cpuset took those it had. Returns the held cores in reach. */
static unsigned keep_tiles(const struct plan *plan, struct allocation *allocation)
{
    const struct policy_claim *claim = allocation->claim;
    for (unsigned word = 0; word < set_words(allocation->tiles->tile_count); word++)
        allocation->kept[word] = allocation->required[word] = 0;
    allocation->places = allocation->uncovered = 0;
    for (unsigned i = 0; i < claim->kept_count; i++) {
        allocation->places += !set_has(allocation->kept, claim->kept_tiles[i]);
        set_add(allocation->kept, claim->kept_tiles[i]);
    }
    if (allocation_is(allocation, BACKGROUND))
        return claim->held_count;

    unsigned in_reach = 0;
    for (unsigned i = 0; i < claim->held_count; i++) {
        if (!is_in_reach(plan, allocation, claim->held[i]))
            continue;
        in_reach++;
        unsigned tile = allocation->tiles->tile_of[claim->held[i]];
        if (set_has(allocation->kept, tile))
            require_tile(allocation, tile);
    }
    if (in_reach == claim->held_count && claim->role == POLICY_ASKING)
        for (unsigned i = 0; i < claim->kept_count; i++)
            if (tile_allows(allocation, claim->kept_tiles[i], plan->pool[CLAIM_ANY_KIND]))
                require_tile(allocation, claim->kept_tiles[i]);
    return in_reach;
}

/* Its minimum is no reason to give a background holder cores that it would not take up. */
static unsigned useful_minimum(const struct allocation *allocation)
{
    const struct policy_claim *claim = allocation->claim;
    bool is_background_holder =
        claim->role == POLICY_HOLDING && allocation_is(allocation, BACKGROUND);
    return smaller(allocation->demand->min_cores,
                   is_background_holder ? claim->usable_cores : CLAIM_ALL);
}

void allocation_adopt(struct plan *plan, struct allocation *allocation, unsigned alternative)
{
    const struct policy_claim *claim = allocation->claim;
    const struct demand *demand = &claim->demands[alternative];
    allocation->alternative = alternative;
    allocation->demand = demand;
    bool waits_for_teams =
        plan->heeds_teams && demand->elasticity == PLAIN && !claim->ignores_teams;
    allocation->of_kind = (waits_for_teams ? plan->plain_pool : plan->pool)[demand->kind];
    allocation->preferred_next = 0;
    set_memory(allocation, demand->memory_per_core);

    unsigned in_reach = keep_tiles(plan, allocation), min_cores = useful_minimum(allocation);
    allocation->min_places = demand->min_places;
    allocation->max_places = larger(demand->max_places, allocation->places);
    plan->needs_packing |= allocation->memory || allocation->min_places > 1 ||
                           allocation->max_places < allocation->tiles->tile_count;

    bool in_force = claim->role == POLICY_HOLDING && alternative == claim->alternative;
    if (in_force && demand->elasticity != PLAIN)
        allocation->min_places = allocation->max_places = allocation->places;
    if (in_reach < claim->held_count) { /* Lost cores go, whatever the minimum. */
        min_cores = smaller(min_cores, larger(in_reach, 1));
        allocation->min_places = 1;
    }
    allocation->threshold = larger(min_cores, allocation_owed(allocation));
    allocation->least = allocation->threshold;
    if (demand->elasticity == BACKGROUND)
        allocation->least = 0;
    else if (in_force)
        allocation->least = smaller(allocation->least, in_reach);

    unsigned wanted = smaller(demand->max_cores, claim->usable_cores);
    if (demand->elasticity == PLAIN)
        wanted = smaller(wanted, allocation->ceiling);
    wanted = smaller(wanted, plan->machine->core_count);
    if (demand->curve && demand->curve_count < wanted)
        wanted = (unsigned)demand->curve_count;
    allocation->most = larger(allocation->threshold, wanted);
    allocation->spread = 0;
    allocation->concave = allocation->threshold <= allocation->least + 1 &&
                          curve_is_concave(demand, allocation->least, allocation->most);
}

void allocation_relax_places(struct plan *plan, struct allocation *allocation)
{
    const struct policy_claim *claim = allocation->claim;
    for (unsigned word = 0; word < plan->words; word++)
        plan->source[word] = plan->free[word] & allocation->of_kind[word];
    unsigned spread = 0, owed = allocation_owed(allocation);
    for (unsigned i = 0; i < claim->kept_count; i++)
        spread += tile_allows(allocation, claim->kept_tiles[i], plan->source);
    for (unsigned tile = 0; owed && tile < allocation->tiles->tile_count; tile++)
        if (!set_has(allocation->kept, tile) && tile_allows(allocation, tile, plan->source)) {
            spread++;
            owed--;
        }
    allocation->spread = smaller(spread, claim->usable_cores);
    allocation->min_places = 0;
    allocation->threshold = useful_minimum(allocation);
    allocation->most = larger(allocation->most, allocation->spread);
    allocation->concave =
        allocation->threshold <= 1 && curve_is_concave(allocation->demand, 0, allocation->most);
}

static unsigned room_in_places(const struct allocation *allocation)
{
    const struct tile_table *tiles = allocation->tiles;
    unsigned room = 0;
    for (unsigned i = 0; i < allocation->claim->kept_count; i++) {
        unsigned tile = allocation->claim->kept_tiles[i];
        for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++)
            room +=
                word_size(p->cores & allocation->allowed[p->word] & allocation->of_kind[p->word]);
    }
    return room;
}

bool allocation_lower_minimum(struct allocation *allocation)
{
    unsigned room = room_in_places(allocation);
    if (room == 0 || room >= allocation->threshold)
        return false;
    allocation->threshold = allocation->most = room;
    allocation->max_places = allocation->places;
    allocation->spread = allocation->preferred_next = 0;
    allocation->concave = room == 1;
    return true;
}

void allocation_drop_terms(struct allocation *allocation)
{
    const struct policy_claim *claim = allocation->claim;
    allocation->demand = NULL;
    allocation->movable = false;
    if (claim->role == POLICY_ASKING)
        set_memory(allocation, claim->held_memory);
    else
        set_memory(allocation, claim->demand_count
                                   ? claim->demands[claim->alternative].memory_per_core
                                   : claim->held_memory);
}

void allocation_freeze(struct plan *plan, struct allocation *allocation)
{
    allocation_drop_terms(allocation);
    for (unsigned i = 0; i < allocation->claim->held_count; i++)
        plan_give(plan, allocation, allocation->claim->held[i]);
}

bool allocation_owns_exactly(const struct allocation *allocation, const unsigned *cores,
                             unsigned count)
{
    if (allocation->count != count)
        return false;
    for (unsigned i = 0; i < count; i++)
        if (!set_has(allocation->own, cores[i]))
            return false;
    return true;
}

bool allocation_may_take(const struct plan *plan, const struct allocation *allocation,
                         unsigned core, unsigned goal)
{
    if (!set_has(plan->free, core) || !allocation_may_use(allocation, core))
        return false;
    if (allocation->memory &&
        plan_memory_left(plan, plan->machine->cores[core].node) < allocation->memory)
        return false;
    unsigned tile = allocation->tiles->tile_of[core], owed = allocation_owed(allocation);
    bool has_slack = allocation->count + owed < goal;
    if (has_slack && allocation->places < allocation->max_places)
        return true;
    if (tile_meets(allocation->tiles, tile, allocation->own))
        return has_slack;
    if (set_has(allocation->kept, tile))
        return has_slack || set_has(allocation->required, tile);
    return allocation->places < allocation->min_places;
}
