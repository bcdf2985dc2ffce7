/* Why a claim cannot have its minimum. */
#include "manager/policy/plan.h"

#include <stdio.h>

/* The size of the three sets' intersection, exact if it is below `enough`. */
static unsigned count_common(const struct plan *plan, const core_word *a, const core_word *b,
                             const core_word *c, unsigned enough)
{
    unsigned count = 0;
    for (unsigned word = 0; word < plan->words && count < enough; word++)
        count += word_size(a[word] & b[word] & c[word]);
    return count;
}

enum policy_obstacle refusal_by_count(const struct plan *plan, const struct allocation *allocation,
                                      unsigned *available)
{
    const core_word *pool = plan->pool[CLAIM_ANY_KIND];
    unsigned need = allocation->threshold;
    if ((*available = count_common(plan, pool, allocation->allowed, allocation->of_kind, need)) <
        need) {
        unsigned in_pool = count_common(plan, pool, pool, pool, UINT_MAX);
        unsigned in_mask = count_common(plan, pool, pool, allocation->allowed, UINT_MAX);
        if (in_mask >= need)
            return OBSTACLE_KIND;
        *available = in_mask;
        return in_mask < in_pool ? OBSTACLE_MASK : OBSTACLE_MACHINE;
    }
    if ((*available = allocation->process->limit) < need)
        return OBSTACLE_QUOTA;
    if ((*available = allocation->user->limit) < need)
        return OBSTACLE_USER_CAP;
    return OBSTACLE_NONE;
}

static bool lacks_memory(const struct plan *plan, const struct allocation *allocation)
{
    const struct machine *machine = plan->machine;
    /* With no limit on places, nothing else can stand between it and cores that are free. */
    if (allocation->min_places == 1 && allocation->max_places >= allocation->tiles->tile_count)
        return allocation->memory > 0;
    uint64_t fit = 0;
    for (unsigned node = 0; allocation->memory && node < machine->node_count; node++)
        fit += plan_memory_left(plan, node) / allocation->memory;
    return allocation->memory && fit < allocation->threshold;
}

enum policy_obstacle refusal_by_plan(const struct plan *plan, const struct allocation *allocation)
{
    unsigned need = allocation->threshold;
    if (budget_room(allocation->process) < need)
        return OBSTACLE_QUOTA;
    if (budget_room(allocation->user) < need)
        return OBSTACLE_USER_CAP;
    if (plan->free_count < need ||
        count_common(plan, plan->free, allocation->allowed, allocation->of_kind, need) < need)
        return OBSTACLE_HOLDERS;
    return lacks_memory(plan, allocation) ? OBSTACLE_MEMORY : OBSTACLE_PLACES;
}

static const char *const LIMITS[] = {
    [OBSTACLE_NONE] = "it can have",
    [OBSTACLE_MACHINE] = "this machine offers only",
    [OBSTACLE_MASK] = "the process's affinity mask allows only",
    [OBSTACLE_KIND] = "the cores of that kind which it may use number only",
    [OBSTACLE_QUOTA] = "the process's CPU quota leaves only",
    [OBSTACLE_USER_CAP] = "the cap on this user leaves only",
    [OBSTACLE_PLACES] = "its terms on places can be met with only",
    [OBSTACLE_MEMORY] = "there is enough memory for only",
    [OBSTACLE_HOLDERS] = "other claims leave only",
};

void policy_describe(const struct policy_input *input, unsigned index,
                     const struct policy_outcome *outcome, char *text, size_t size)
{
    const struct policy_claim *claim = &input->claims[index];
    const struct demand *demand = &claim->demands[outcome->alternative];
    unsigned need = larger(larger(demand->min_cores, demand->min_places), claim->kept_count);
    const char *when = outcome->verdict == POLICY_NOT_NOW ? " for now" : "";
    if (outcome->obstacle == OBSTACLE_PARTNER)
        (void)snprintf(text, size, "the claims asked for together do not all fit%s", when);
    else if (outcome->obstacle == OBSTACLE_PLACES && outcome->available < demand->min_places &&
             demand->min_places > 1)
        (void)snprintf(text, size, "the claim needs %u places, but can have cores on only %u%s",
                       demand->min_places, outcome->available, when);
    else
        (void)snprintf(text, size, "the claim needs %u core%s, but %s %u%s", need,
                       need == 1 ? "" : "s", LIMITS[outcome->obstacle], outcome->available, when);
}
