/* The counts are settled, and the plan proves that they fit. This picks the cores anew, with care:
 * faster kinds, cores already held, few and near tiles, cores that nothing else runs on. */
#include "manager/policy/plan.h"

#include <string.h>

static const core_word *as_set(struct plan *plan, const unsigned *cores, unsigned count)
{
    memset(plan->source, 0, plan->words * sizeof *plan->source);
    for (unsigned i = 0; i < count; i++)
        set_add(plan->source, cores[i]);
    return plan->source;
}

static void keep_from(struct plan *plan, struct seat *seat, const unsigned *cores, unsigned count)
{
    if (seat->count + count <= seat->goal) {
        pick_listed(plan, seat, cores, count, seat->goal);
        return;
    }
    if (seat->count == seat->goal)
        return;
    const core_word *among = as_set(plan, cores, count);
    unsigned favorite = seat->claim->favorite_core;
    if (favorite < plan->machine->core_count && set_has(among, favorite))
        pick_listed(plan, seat, &favorite, 1, seat->goal);
    pick_best(plan, seat, among, seat->goal);
}

/* A place without a core is paused, so a background claim first takes one on each that it can. */
static void cover_places(struct plan *plan, struct seat *seat, const core_word *among)
{
    const struct tile_table *tiles = seat->tiles;
    for (unsigned i = 0; i < seat->claim->kept_count && seat->count < seat->goal; i++) {
        unsigned tile = seat->claim->kept_tiles[i];
        for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++)
            for (core_word bits = p->cores & among[p->word];
                 bits && !tile_meets(tiles, tile, seat->own); bits &= bits - 1)
                pick_listed(plan, seat, (unsigned[]){word_first(p->word, bits)}, 1, seat->goal);
    }
}

static void spread_out(struct plan *plan, struct seat *seat)
{
    const struct policy_claim *claim = seat->claim;
    cover_places(plan, seat, as_set(plan, claim->held, claim->held_count));
    for (unsigned word = 0; word < plan->words; word++)
        plan->source[word] = ~plan->held[word];
    cover_places(plan, seat, plan->source);
    if (claim->stance != POLICY_ASKING)
        return;
    seat->min_places = seat->demand->min_places;
    pick_listed(plan, seat, claim->held, claim->held_count,
                smaller(seat->goal, seat->count + seat_owed(seat)));
    pick_best(plan, seat, plan->source, smaller(seat->goal, seat->count + seat_owed(seat)));
    seat->min_places = 0;
}

static void keep_held(struct plan *plan, struct seat *seat)
{
    if (seat->spread > 1)
        spread_out(plan, seat);
    keep_from(plan, seat, seat->claim->held, seat->claim->held_count);
}

static bool follows_share(const struct seat *seat)
{
    return seat->preferred != seat->claim->held;
}

static void keep_share(struct plan *plan, struct seat *seat)
{
    for (unsigned i = 0; i < seat->preferred_count; i++) {
        const unsigned *core = &seat->preferred[i];
        if (plan_holds(plan, seat->index, *core))
            pick_listed(plan, seat, core, 1, seat->goal);
    }
    keep_from(plan, seat, seat->preferred, seat->preferred_count);
}

static bool complete(struct plan *plan, struct seat *seat)
{
    for (;;) {
        pick_best(plan, seat, plan->free, seat->goal);
        if (seat->count == seat->goal)
            return true;
        if (!displace_for(plan, seat))
            return false;
    }
}

static bool is_loose(const struct plan *plan, const struct seat *seat)
{
    return seat->max_places >= seat->tiles->tile_count && !seat->memory &&
           seat->of_kind == plan->pool[CLAIM_ANY_KIND] &&
           seat->allowed == plan->pool[CLAIM_ANY_KIND];
}

static bool rearrange(struct plan *plan, struct seat *const *seats, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        plan_vacate(plan, seats[i]);
    /* A requester goes to the cores of its share, which make way for the others' shares. */
    for (unsigned i = 0; i < count; i++)
        if (follows_share(seats[i]))
            keep_share(plan, seats[i]);
    for (unsigned i = 0; i < count; i++)
        keep_held(plan, seats[i]);
    /* Those with least choice go first. */
    for (unsigned loose = 0; loose < 2; loose++)
        for (unsigned i = 0; i < count; i++)
            if (is_loose(plan, seats[i]) == loose && !complete(plan, seats[i]))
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

static void trade_up(struct plan *plan, struct seat *seat, unsigned slow_core)
{
    unsigned count = seat->count;
    plan_release(plan, slow_core);
    unsigned tile = seat->tiles->tile_of[slow_core];
    if (seat->spread <= 1 || tile_meets(seat->tiles, tile, seat->own))
        pick_best(plan, seat, plan->pool[CLAIM_PERFORMANCE], count);
    if (seat->count < count)
        plan_give(plan, seat, slow_core);
}

static void use_free_fast_cores(struct plan *plan)
{
    for (unsigned core = 0; core < plan->machine->core_count; core++) {
        if (plan->owner[core] >= SAVED || set_has(plan->pool[CLAIM_PERFORMANCE], core))
            continue;
        struct seat *seat = &plan->seats[plan->owner[core]];
        if (!seat->movable || follows_share(seat) || core == seat->claim->favorite_core)
            continue;
        if (!has_free_fast_core(plan))
            return;
        trade_up(plan, seat, core);
    }
}

void arrange_seats(struct plan *plan)
{
    unsigned count = 0;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct seat *seat = &plan->seats[i];
        seat->goal = seat->count;
        if (seat->movable && seat->count &&
            (seat->spread > 1 || !seat_owns_exactly(seat, seat->preferred, seat->preferred_count)))
            plan->line[count++] = seat;
    }
    plan_mark(plan);
    if (!rearrange(plan, plan->line, count))
        plan_undo(plan);
    if (plan->hybrid)
        use_free_fast_cores(plan);
}
