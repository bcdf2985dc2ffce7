#include "manager/policy/decide.h"

#include "manager/policy/admit.h"
#include "manager/policy/arrange.h"
#include "manager/policy/grow.h"
#include "manager/policy/loss_cap.h"
#include "manager/policy/room.h"

static void share_out(struct plan *plan)
{
    grow_allocations(plan);
    arrange_allocations(plan);
}

/* What is left goes to the claims of one elasticity, and nobody else moves for them. */
static void give_free_cores(struct plan *plan, enum elasticity elasticity)
{
    bool any = false;
    if (!plan->free_count)
        return;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        allocation->movable = allocation_is(allocation, elasticity);
        allocation->preferred_next = 0;
        if (allocation->movable && elasticity == BACKGROUND)
            allocation_relax_places(plan, allocation);
        any |= allocation->movable;
    }
    plan->dead_ends_hold = false;
    if (any)
        share_out(plan);
}

/* A background claim that began paused has one place, and idle places take no cores. If it waited
 * for more than the rest have, it would stay paused on an empty machine. */
static void give_below_minimum(struct plan *plan)
{
    bool any = false;
    if (!plan->free_count)
        return;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        allocation->movable = allocation_is(allocation, BACKGROUND) && !allocation->count &&
                              allocation_lower_minimum(allocation);
        any |= allocation->movable;
    }
    plan->dead_ends_hold = false;
    if (any)
        share_out(plan);
}

/* Only a reinvade adds a place, and a paused claim cannot make one. So it runs on other tiles for
 * now, on as many as it may have places. */
static void give_guest_cores(struct plan *plan)
{
    bool any = false;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        allocation->movable = plan->outcomes[i].is_guest =
            allocation_is(allocation, BACKGROUND) && !allocation->count &&
            allocation->claim->role == POLICY_HOLDING && allocation->claim->usable_cores > 0;
        if (!allocation->movable)
            continue;
        allocation->max_places = allocation->places + smaller(allocation->demand->max_places,
                                                              allocation->tiles->tile_count);
        allocation->spread = allocation->preferred_next = 0;
        any = true;
    }
    plan->dead_ends_hold = false;
    if (any && plan->free_count)
        share_out(plan);
}

static void give_out_the_rest(struct plan *plan)
{
    if (admit_release_saved(plan))
        give_free_cores(plan, ELASTIC);
    room_make(plan);
    give_free_cores(plan, BACKGROUND);
    give_below_minimum(plan);
    give_guest_cores(plan);
}

/* Points each outcome at its allocation's cores, which go into `lists`. */
static void list_cores(struct plan *plan, unsigned *lists)
{
    unsigned start = 0;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        plan->outcomes[i].cores = lists + start;
        plan->outcomes[i].core_count = allocation->count;
        allocation->leaf = start;
        start += allocation->count;
    }
    for (unsigned core = 0; core < plan->machine->core_count; core++)
        if (plan->owner[core] < SAVED)
            lists[plan->allocations[plan->owner[core]].leaf++] = core;
}

/* Notes each share. True if a plain holder does not have its own, so that they are yet to come. */
static bool note_shares(struct plan *plan)
{
    bool pending = false;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        const struct allocation *allocation = &plan->allocations[i];
        const struct policy_claim *claim = allocation->claim;
        struct policy_outcome *outcome = &plan->outcomes[i];
        outcome->share = outcome->verdict == POLICY_GRANTED ? allocation->count : 0;
        if (claim->role != POLICY_HOLDING || !allocation->demand ||
            claim->demands[claim->alternative].elasticity != PLAIN)
            continue;
        outcome->should_ask = allocation->alternative != claim->alternative ||
                              !allocation_owns_exactly(allocation, claim->held, claim->held_count);
        pending |= outcome->should_ask;
    }
    return pending;
}

/* A plain requester takes no more than its share, and those very cores where it can. */
static void bind_requesters_to_shares(struct plan *plan)
{
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        const struct policy_outcome *outcome = &plan->outcomes[i];
        if (allocation->claim->role != POLICY_ASKING)
            continue;
        allocation->ceiling = outcome->share;
        allocation->has_share = outcome->verdict == POLICY_GRANTED;
        if (allocation_is(allocation, PLAIN)) {
            allocation->preferred = outcome->cores;
            allocation->preferred_count = outcome->core_count;
        }
    }
}

/* Only a reinvade brings an elastic claim a new place or a better alternative. */
static bool could_spread(const struct allocation *allocation)
{
    unsigned most_places = smaller(allocation->demand->max_places, allocation->tiles->tile_count);
    unsigned places = allocation->claim->kept_count;
    bool has_guest_cores = allocation->places > places;
    return allocation->alternative > 0 ||
           ((has_guest_cores || allocation->count < allocation->most) && places < most_places);
}

static void finish_outcomes(struct plan *plan)
{
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        const struct allocation *allocation = &plan->allocations[i];
        struct policy_outcome *outcome = &plan->outcomes[i];
        if (allocation->claim->role != POLICY_ASKING)
            outcome->alternative = allocation->claim->alternative;
        else if (outcome->verdict == POLICY_GRANTED)
            outcome->alternative = allocation->alternative;
        if (allocation_is(allocation, BACKGROUND))
            outcome->share = allocation->count;
        if (allocation->claim->role == POLICY_HOLDING && allocation->demand &&
            !allocation_is(allocation, PLAIN))
            outcome->should_ask = could_spread(allocation);
    }
}

void decide_outcomes(struct plan *plan, unsigned *share_cores, unsigned *target_cores)
{
    plan->heeds_teams = false;
    admit_screen(plan);
    plan->heeds_teams = plan->input->team_cores != NULL;
    admit_claims(plan, false);
    share_out(plan);
    if (note_shares(plan)) {
        list_cores(plan, share_cores);
        bind_requesters_to_shares(plan);
        plan_close(plan);
        plan_open(plan);
        admit_claims(plan, true);
        share_out(plan);
    }
    give_out_the_rest(plan);
    list_cores(plan, target_cores);
    finish_outcomes(plan);
    loss_cap_apply(plan);
    plan_close(plan);
}
