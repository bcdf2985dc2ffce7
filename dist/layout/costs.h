/* The costs of a family's rows, as a running total that is linear between knots. A plain value. */
#pragma once

#include <stddef.h>

struct cost_knot {
    ptrdiff_t row;
    double before; /* the cost of all earlier rows */
};

/* The knots rise, from row 0 to the number of rows. The total is not 0. */
struct row_costs {
    double move_cost; /* of one row */
    size_t count;
    struct cost_knot knots[];
};

size_t costs_bytes(size_t knots);
double costs_before(const struct row_costs *costs, ptrdiff_t row);

/* The row before which the cost is nearest to this fraction of the total. */
ptrdiff_t costs_cut(const struct row_costs *costs, double fraction);
