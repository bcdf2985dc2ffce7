#include "manager/policy/loss_cap.h"

static bool is_capped(const struct allocation *allocation)
{
    return allocation->claim->losses >= POLICY_MOST_LOSSES;
}

/* Another alternative counts too, as it may book other memory. */
static bool loses(const struct allocation *allocation, const struct policy_outcome *outcome)
{
    const struct policy_claim *claim = allocation->claim;
    for (unsigned i = 0; i < claim->held_count; i++)
        if (!set_has(allocation->own, claim->held[i]))
            return true;
    return claim->held_count > 0 && outcome->verdict == POLICY_GRANTED &&
           outcome->alternative != claim->alternative;
}

/* The tiles beyond the kept ones on which it holds cores. */
static unsigned count_other_tiles(struct plan *plan, const struct allocation *allocation)
{
    const struct policy_claim *claim = allocation->claim;
    set_clear(plan->source, plan->words);
    for (unsigned i = 0; i < claim->held_count; i++)
        set_add(plan->source, allocation->tiles->tile_of[claim->held[i]]);
    for (unsigned i = 0; i < claim->kept_count; i++)
        set_remove(plan->source, claim->kept_tiles[i]);
    return set_size(plan->source, plan->words);
}

static void keep_all(struct plan *plan, const struct allocation *allocation,
                     struct policy_outcome *outcome)
{
    const struct policy_claim *claim = allocation->claim;
    if (outcome->verdict != POLICY_GRANTED)
        return;
    const struct demand *demand = claim->demand_count ? &claim->demands[claim->alternative] : NULL;
    const unsigned others =
        demand && demand->elasticity == BACKGROUND ? count_other_tiles(plan, allocation) : 0;
    /* A grant would make too many places of its guest cores. It declines an empty one, and so
     * keeps them. */
    if (others && claim->role == POLICY_ASKING && claim->kept_count + others > demand->max_places) {
        *outcome = (struct policy_outcome){.alternative = claim->alternative};
        return;
    }
    *outcome = (struct policy_outcome){.alternative = claim->alternative,
                                       .cores = claim->held,
                                       .core_count = claim->held_count,
                                       .share = claim->held_count,
                                       .is_guest = others && claim->role == POLICY_HOLDING};
}

void loss_cap_apply(struct plan *plan)
{
    unsigned claim_count = plan->input->claim_count;
    bool takes_cores = false, has_cause = false;
    for (unsigned i = 0; i < claim_count; i++) {
        const struct allocation *allocation = &plan->allocations[i];
        bool is_loss = plan->outcomes[i].is_loss = loses(allocation, &plan->outcomes[i]);
        takes_cores |= is_loss;
        has_cause |= !is_capped(allocation) &&
                     (is_loss || allocation->count > allocation->claim->held_count);
    }
    for (unsigned i = 0; takes_cores && !has_cause && i < claim_count; i++)
        if (is_capped(&plan->allocations[i]))
            keep_all(plan, &plan->allocations[i], &plan->outcomes[i]);
}
