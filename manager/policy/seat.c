/* The terms of each seat, and the books that follow every core given or released. */
#include "manager/policy/plan.h"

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

void plan_give(struct plan *plan, struct seat *seat, unsigned core)
{
    unsigned tile = seat->tiles->tile_of[core];
    if (seat->demand && !tile_meets(seat->tiles, tile, seat->own)) {
        seat->places += !set_has(seat->kept, tile);
        seat->uncovered -= set_has(seat->required, tile);
    }
    note_touch(plan, core);
    plan->owner[core] = seat->index;
    plan->free_count -= set_has(plan->free, core);
    set_remove(plan->free, core);
    set_add(seat->own, core);
    seat->count++;
    seat->process->used++;
    seat->user->used++;
    if (seat->memory)
        plan->booked[plan->machine->cores[core].node] += seat->memory;
}

void plan_release(struct plan *plan, unsigned core)
{
    struct seat *seat = &plan->seats[plan->owner[core]];
    note_touch(plan, core);
    plan->owner[core] = NOBODY;
    if (set_has(plan->pool[CLAIM_ANY_KIND], core)) {
        set_add(plan->free, core);
        plan->free_count++;
    }
    set_remove(seat->own, core);
    seat->count--;
    seat->process->used--;
    seat->user->used--;
    if (seat->memory)
        plan->booked[plan->machine->cores[core].node] -= seat->memory;
    unsigned tile = seat->tiles->tile_of[core];
    if (seat->demand && !tile_meets(seat->tiles, tile, seat->own)) {
        seat->places -= !set_has(seat->kept, tile);
        seat->uncovered += set_has(seat->required, tile);
    }
}

void plan_vacate(struct plan *plan, struct seat *seat)
{
    for (unsigned word = 0; seat->count; word++) {
        plan->dead_ends_hold = false;
        while (seat->own[word])
            plan_release(plan, word_first(word, seat->own[word]));
    }
    seat->preferred_next = 0;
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
    plan->dead_ends_hold = plan->intricate = false;
}

void plan_close(struct plan *plan)
{
    for (unsigned core = 0; core < plan->machine->core_count; core++) {
        if (plan->owner[core] < SAVED)
            plan->seats[plan->owner[core]].own[core / WORD_BITS] = 0;
        plan->owner[core] = NOBODY;
    }
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct seat *seat = &plan->seats[i];
        seat->count = seat->process->used = seat->user->used = 0;
        seat->movable = false;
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
                plan_give(plan, &plan->seats[owner], core);
            plan->dead_ends_hold = false;
        }
}

static void set_memory(struct seat *seat, uint64_t per_core)
{
    seat->memory = per_core < MOST_MEMORY ? per_core : MOST_MEMORY;
}

static bool is_in_reach(const struct plan *plan, const struct seat *seat, unsigned core)
{
    return set_has(seat->allowed, core) && set_has(plan->pool[CLAIM_ANY_KIND], core);
}

static bool tile_allows(const struct seat *seat, unsigned tile, const core_word *among)
{
    const struct tile_table *tiles = seat->tiles;
    for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++)
        if (p->cores & seat->allowed[p->word] & among[p->word])
            return true;
    return false;
}

static void require_tile(struct seat *seat, unsigned tile)
{
    seat->uncovered += !set_has(seat->required, tile);
    set_add(seat->required, tile);
}

/* A kept tile needs a core unless the cpuset took those it had. Returns the held cores in reach. */
static unsigned keep_tiles(const struct plan *plan, struct seat *seat)
{
    const struct policy_claim *claim = seat->claim;
    for (unsigned word = 0; word < set_words(seat->tiles->tile_count); word++)
        seat->kept[word] = seat->required[word] = 0;
    seat->places = seat->uncovered = 0;
    for (unsigned i = 0; i < claim->kept_count; i++) {
        seat->places += !set_has(seat->kept, claim->kept_tiles[i]);
        set_add(seat->kept, claim->kept_tiles[i]);
    }
    if (seat_is(seat, BACKGROUND))
        return claim->held_count;

    unsigned in_reach = 0;
    for (unsigned i = 0; i < claim->held_count; i++) {
        if (!is_in_reach(plan, seat, claim->held[i]))
            continue;
        in_reach++;
        unsigned tile = seat->tiles->tile_of[claim->held[i]];
        if (set_has(seat->kept, tile))
            require_tile(seat, tile);
    }
    if (in_reach == claim->held_count && claim->stance == POLICY_ASKING)
        for (unsigned i = 0; i < claim->kept_count; i++)
            if (tile_allows(seat, claim->kept_tiles[i], plan->pool[CLAIM_ANY_KIND]))
                require_tile(seat, claim->kept_tiles[i]);
    return in_reach;
}

/* Its minimum is no reason to lend a background holder cores that it would not take up. */
static unsigned useful_minimum(const struct seat *seat)
{
    const struct policy_claim *claim = seat->claim;
    bool is_lent = claim->stance == POLICY_HOLDING && seat_is(seat, BACKGROUND);
    return smaller(seat->demand->min_cores, is_lent ? claim->appetite : CLAIM_ALL);
}

void seat_adopt(struct plan *plan, struct seat *seat, unsigned alternative)
{
    const struct policy_claim *claim = seat->claim;
    const struct demand *demand = &claim->demands[alternative];
    seat->alternative = alternative;
    seat->demand = demand;
    bool waits_for_teams =
        plan->heeds_teams && demand->elasticity == PLAIN && !claim->ignores_teams;
    seat->of_kind = (waits_for_teams ? plan->plain_pool : plan->pool)[demand->kind];
    seat->preferred_next = 0;
    set_memory(seat, demand->memory_per_core);

    unsigned in_reach = keep_tiles(plan, seat), min_cores = useful_minimum(seat);
    seat->min_places = demand->min_places;
    seat->max_places = larger(demand->max_places, seat->places);
    plan->intricate |=
        seat->memory || seat->min_places > 1 || seat->max_places < seat->tiles->tile_count;

    bool in_force = claim->stance == POLICY_HOLDING && alternative == claim->alternative;
    if (in_force && demand->elasticity != PLAIN)
        seat->min_places = seat->max_places = seat->places;
    if (in_reach < claim->held_count) { /* Lost cores go, whatever the minimum. */
        min_cores = smaller(min_cores, larger(in_reach, 1));
        seat->min_places = 1;
    }
    seat->threshold = larger(min_cores, seat_owed(seat));
    seat->least = seat->threshold;
    if (demand->elasticity == BACKGROUND)
        seat->least = 0;
    else if (in_force)
        seat->least = smaller(seat->least, in_reach);

    unsigned wanted = smaller(demand->max_cores, claim->appetite);
    if (demand->elasticity == PLAIN)
        wanted = smaller(wanted, seat->ceiling);
    wanted = smaller(wanted, plan->machine->core_count);
    if (demand->curve && demand->curve_count < wanted)
        wanted = (unsigned)demand->curve_count;
    seat->most = larger(seat->threshold, wanted);
    seat->spread = 0;
    seat->concave =
        seat->threshold <= seat->least + 1 && speedup_is_concave(demand, seat->least, seat->most);
}

void seat_soften(struct plan *plan, struct seat *seat)
{
    const struct policy_claim *claim = seat->claim;
    for (unsigned word = 0; word < plan->words; word++)
        plan->source[word] = plan->free[word] & seat->of_kind[word];
    unsigned spread = 0, owed = seat_owed(seat);
    for (unsigned i = 0; i < claim->kept_count; i++)
        spread += tile_allows(seat, claim->kept_tiles[i], plan->source);
    for (unsigned tile = 0; owed && tile < seat->tiles->tile_count; tile++)
        if (!set_has(seat->kept, tile) && tile_allows(seat, tile, plan->source)) {
            spread++;
            owed--;
        }
    seat->spread = smaller(spread, claim->appetite);
    seat->min_places = 0;
    seat->threshold = useful_minimum(seat);
    seat->most = larger(seat->most, seat->spread);
    seat->concave = seat->threshold <= 1 && speedup_is_concave(seat->demand, 0, seat->most);
}

static unsigned room_in_places(const struct seat *seat)
{
    const struct tile_table *tiles = seat->tiles;
    unsigned room = 0;
    for (unsigned i = 0; i < seat->claim->kept_count; i++) {
        unsigned tile = seat->claim->kept_tiles[i];
        for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++)
            room += word_size(p->cores & seat->allowed[p->word] & seat->of_kind[p->word]);
    }
    return room;
}

bool seat_make_do(struct seat *seat)
{
    unsigned room = room_in_places(seat);
    if (room == 0 || room >= seat->threshold)
        return false;
    seat->threshold = seat->most = room;
    seat->max_places = seat->places;
    seat->spread = seat->preferred_next = 0;
    seat->concave = room == 1;
    return true;
}

void seat_drop_terms(struct seat *seat)
{
    const struct policy_claim *claim = seat->claim;
    seat->demand = NULL;
    seat->movable = false;
    if (claim->stance == POLICY_ASKING)
        set_memory(seat, claim->held_memory);
    else
        set_memory(seat, claim->demand_count ? claim->demands[claim->alternative].memory_per_core
                                             : claim->held_memory);
}

void seat_freeze(struct plan *plan, struct seat *seat)
{
    seat_drop_terms(seat);
    for (unsigned i = 0; i < seat->claim->held_count; i++)
        plan_give(plan, seat, seat->claim->held[i]);
}

bool seat_owns_exactly(const struct seat *seat, const unsigned *cores, unsigned count)
{
    if (seat->count != count)
        return false;
    for (unsigned i = 0; i < count; i++)
        if (!set_has(seat->own, cores[i]))
            return false;
    return true;
}

bool seat_may_take(const struct plan *plan, const struct seat *seat, unsigned core, unsigned goal)
{
    if (!set_has(plan->free, core) || !seat_may_use(seat, core))
        return false;
    if (seat->memory && plan_memory_left(plan, plan->machine->cores[core].node) < seat->memory)
        return false;
    unsigned tile = seat->tiles->tile_of[core], owed = seat_owed(seat);
    bool has_slack = seat->count + owed < goal;
    if (has_slack && seat->places < seat->max_places)
        return true;
    if (tile_meets(seat->tiles, tile, seat->own))
        return has_slack;
    if (set_has(seat->kept, tile))
        return has_slack || set_has(seat->required, tile);
    return seat->places < seat->min_places;
}
