#include "manager/policy/curve.h"

int64_t curve_percent(const struct demand *demand, unsigned cores)
{
    if (cores == 0)
        return 0;
    return demand->curve[(cores < demand->curve_count ? cores : demand->curve_count) - 1];
}

bool curve_is_concave(const struct demand *demand, unsigned from, unsigned to)
{
    if (!demand->curve)
        return true;
    for (unsigned cores = from + 1; cores < to && cores <= demand->curve_count; cores++)
        if (curve_percent(demand, cores - 1) + curve_percent(demand, cores + 1) >
            2 * curve_percent(demand, cores))
            return false;
    return true;
}
