/* Why cores stop moving. The search for shares is greedy, and a claim's terms differ a little
 * between holding and asking, so two answers can undo each other.
 *
 * A claim rests once it has lost cores POLICY_MOST_LOSSES times, and an answer that takes cores
 * stands only if it changes a claim that does not rest. Those can lose only so often, and nobody
 * can gain without end. */
#include "manager/policy/plan.h"

static bool rests(const struct seat *seat)
{
    return seat->claim->losses >= POLICY_MOST_LOSSES;
}

/* Another alternative counts too, as it may book other memory. */
static bool loses(const struct seat *seat, const struct policy_outcome *outcome)
{
    const struct policy_claim *claim = seat->claim;
    for (unsigned i = 0; i < claim->held_count; i++)
        if (!set_has(seat->own, claim->held[i]))
            return true;
    return claim->held_count > 0 && outcome->verdict == POLICY_GRANTED &&
           outcome->alternative != claim->alternative;
}

static void keep_all(const struct policy_claim *claim, struct policy_outcome *outcome)
{
    if (outcome->verdict != POLICY_GRANTED)
        return;
    *outcome = (struct policy_outcome){.alternative = claim->alternative,
                                       .cores = claim->held,
                                       .core_count = claim->held_count,
                                       .share = claim->held_count};
}

void rest_review(struct plan *plan)
{
    unsigned claim_count = plan->input->claim_count;
    bool takes_cores = false, has_cause = false;
    for (unsigned i = 0; i < claim_count; i++) {
        const struct seat *seat = &plan->seats[i];
        bool is_loss = plan->outcomes[i].is_loss = loses(seat, &plan->outcomes[i]);
        takes_cores |= is_loss;
        has_cause |= !rests(seat) && (is_loss || seat->count > seat->claim->held_count);
    }
    for (unsigned i = 0; takes_cores && !has_cause && i < claim_count; i++)
        if (rests(&plan->seats[i]))
            keep_all(plan->seats[i].claim, &plan->outcomes[i]);
}
