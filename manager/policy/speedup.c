#include "manager/policy/speedup.h"

#include "manager/policy/curve.h"

enum { PERCENT = 1024, FIRST_CORE = 100 * PERCENT };

/* By default each core adds one unit less than the last, so that equals share evenly. */
static uint64_t default_speedup(uint64_t cores)
{
    return cores * FIRST_CORE - cores * (cores - 1) / 2;
}

uint64_t allocation_speedup(const struct allocation *allocation, unsigned cores)
{
    if (cores < smaller(allocation->threshold, allocation->least ? allocation->least : UINT_MAX))
        return 0;
    if (!allocation->demand->curve)
        return default_speedup(smaller(cores, FIRST_CORE));
    return (uint64_t)curve_percent(allocation->demand, cores) * PERCENT +
           smaller(cores, allocation->spread);
}

unsigned allocation_surplus(const struct allocation *allocation)
{
    const struct demand *demand = allocation->demand;
    unsigned floor = larger(demand->min_cores, demand->min_places), useful = allocation->count;
    if (!demand->curve || useful > allocation->least ||
        curve_is_concave(demand, floor, allocation->most))
        return 0;
    for (unsigned fewer = useful; fewer-- > floor;)
        if (curve_percent(demand, fewer) >= curve_percent(demand, allocation->count))
            useful = fewer;
    return allocation->count - useful;
}

bool allocation_find_step(struct allocation *allocation, unsigned limit)
{
    unsigned start = allocation->count;
    limit = smaller(limit, allocation->most);
    if (allocation->concave)
        limit = smaller(limit, start + 1);
    else if (!allocation->demand->curve)
        limit = smaller(limit, larger(start + 1, allocation->threshold));

    uint64_t base = allocation_speedup(allocation, start), best_gain = 0, best_length = 1;
    for (unsigned end = start + 1; end <= limit; end++) {
        uint64_t speedup = allocation_speedup(allocation, end), length = end - start;
        if (speedup > base && (speedup - base) * best_length > best_gain * length) {
            best_gain = speedup - base;
            best_length = length;
        }
    }
    allocation->step_start = start;
    allocation->step_end = best_gain ? start + (unsigned)best_length : start;
    uint64_t each = best_length == 1 ? best_gain : (best_gain + best_length - 1) / best_length;
    allocation->step_gain = each < UINT_MAX ? (unsigned)each : UINT_MAX;
    return best_gain > 0;
}

/* Held cores beat new ones, so that ties move nothing. Among held ones, those go first that can
 * go soonest. Among new ones, a claim that can take the core now beats one that may never ask. */
unsigned allocation_tie_rank(const struct allocation *allocation, unsigned cores)
{
    bool plain = allocation_is(allocation, PLAIN),
         asking = allocation->claim->role == POLICY_ASKING;
    if (cores > allocation->claim->held_count)
        return asking || !plain;
    if (!plain)
        return 2;
    return asking ? 3 : 4;
}
