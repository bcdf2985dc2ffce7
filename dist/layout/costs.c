#include "dist/layout/costs.h"

#include <math.h>

size_t costs_bytes(size_t knots)
{
    return sizeof(struct row_costs) + knots * sizeof(struct cost_knot);
}

/* The last knot but one that is beyond neither bound. */
static const struct cost_knot *knot_within(const struct row_costs *costs, ptrdiff_t row,
                                           double cost)
{
    size_t low = 0, high = costs->count - 1;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        if (costs->knots[middle].row <= row && costs->knots[middle].before <= cost)
            low = middle;
        else
            high = middle;
    }
    return &costs->knots[low];
}

double costs_before(const struct row_costs *costs, ptrdiff_t row)
{
    const struct cost_knot *from = knot_within(costs, row, INFINITY), *to = from + 1;
    const double along = (double)(row - from->row) / (double)(to->row - from->row);
    return from->before + (to->before - from->before) * along;
}

ptrdiff_t costs_cut(const struct row_costs *costs, double fraction)
{
    const struct cost_knot *last = &costs->knots[costs->count - 1];
    const double cost = fraction * last->before;
    const struct cost_knot *from = knot_within(costs, last->row, cost), *to = from + 1;
    if (fraction <= 0 || to->before <= cost)
        return fraction <= 0 ? 0 : last->row;
    const double along = (cost - from->before) / (to->before - from->before);
    return from->row + (ptrdiff_t)(along * (double)(to->row - from->row) + 0.5);
}
