#include "manager/policy/refusal.h"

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
