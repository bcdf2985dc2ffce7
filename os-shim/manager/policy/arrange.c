/* The counts are settled, and the plan proves that they fit. This picks the cores anew, with care:
 * faster kinds, cores already held, few and near tiles, cores that nothing else runs on. */
#include "os-shim/manager/policy/plan.h"

#include <string.h>

static void keep_from(struct plan *plan, struct seat *seat, const unsigned *cores, unsigned count)
{
    if (seat->count + count <= seat->goal) {
        pick_listed(plan, seat, cores, count, seat->goal);
        return;
    }
    if (seat->count == seat->goal)
        return;
    memset(plan->source, 0, plan->words * sizeof *plan->source);
    for (unsigned i = 0; i < count; i++)
        set_add(plan->source, cores[i]);
    unsigned favorite = seat->claim->favorite_core;
    if (favorite < plan->machine->core_count && set_has(plan->source, favorite))
        pick_listed(plan, seat, &favorite, 1, seat->goal);
    pick_best(plan, seat, plan->source, seat->goal);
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

static bool rearrange(struct plan *plan, struct seat *const *seats, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        plan_vacate(plan, seats[i]);
    /* A requester goes to the cores of its share, which make way for the others' shares. */
    for (unsigned i = 0; i < count; i++)
        if (seats[i]->preferred != seats[i]->claim->held)
            keep_from(plan, seats[i], seats[i]->preferred, seats[i]->preferred_count);
    for (unsigned i = 0; i < count; i++)
        keep_from(plan, seats[i], seats[i]->claim->held, seats[i]->claim->held_count);
    /* Those with few places choose first. */
    for (unsigned loose = 0; loose < 2; loose++)
        for (unsigned i = 0; i < count; i++)
            if ((seats[i]->max_places >= seats[i]->tiles->tile_count) == loose &&
                !complete(plan, seats[i]))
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
        if (!seat->movable || core == seat->claim->favorite_core)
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
            !seat_owns_exactly(seat, seat->preferred, seat->preferred_count))
            plan->line[count++] = seat;
    }
    plan_mark(plan);
    if (!rearrange(plan, plan->line, count))
        plan_undo(plan);
    if (plan->hybrid)
        use_free_fast_cores(plan);
}
