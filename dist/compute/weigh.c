/* Each part of an array of costs condenses its rows to a few knots, and host 0 gets them all. */
#include "base/error.h"
#include "dist/move/settings.h"
#include "dist/storage/view.h"
#include "dist/storage/visit.h"

#include <claims.h>
#include <math.h>
#include <stdlib.h>

/* The rows between two knots are a single one, or cost at most one step of their part's cost. Two
 * such stretches in a row cost more than that, which bounds their number. */
enum { STEPS = 256, MOST_KNOTS = 2 * STEPS + 4 };

/* A knot at the end of each stretch, with costs from the part's first row on. */
struct part_knots {
    struct part_knots *table; /* of all parts, on the host that weighs */
    unsigned part_index, count;
    struct cost_knot knots[MOST_KNOTS];
};

struct weighing {
    claim_array costs;
    unsigned origin;
    struct part_knots *table;
};

/* False if the cell's cost is no cost, and then that is the result. */
static inline bool add_cell(const struct array *costs, const void *row, size_t at, double *sum)
{
    const double cost = costs->facts.item_size != 0 ? 1.0 + ((const claim_row *)row)[at].count
                                                    : ((const double *)row)[at];
    const bool is_valid = cost >= 0 && cost < INFINITY;
    *sum = is_valid ? *sum + cost : cost;
    return is_valid;
}

static bool add_cells(const struct array *costs, const claim_part *part, const void *row,
                      double *sum)
{
    for (size_t j = 0; j < part->count[1]; j++)
        for (size_t k = 0; k < part->count[2]; k++)
            for (size_t l = 0; l < part->count[3]; l++)
                if (!add_cell(costs, row,
                              j * (size_t)part->stride[1] + k * (size_t)part->stride[2] + l, sum))
                    return false;
    return true;
}

static inline bool cost_of_row(const struct array *costs, const claim_part *part, size_t i,
                               double *sum)
{
    const void *row = claim_part_row(part, (ptrdiff_t)i);
    *sum = 0;
    return part->size == part->count[0] ? add_cell(costs, row, 0, sum)
                                        : add_cells(costs, part, row, sum);
}

static claim_status deliver(void *arg)
{
    const struct part_knots *knots = arg;
    knots->table[knots->part_index] = *knots;
    return CLAIM_OK;
}

static claim_status weigh_part(unsigned part_index, void *arg, bool at_place)
{
    (void)at_place;
    const struct weighing *weighing = arg;
    const struct array *costs = array_find(weighing->costs);
    const struct array_window all = pattern_window(&costs->now.layout->pattern);
    const claim_part part = view_part(costs, part_index, &all);
    double total = 0, cost = 0;
    for (size_t i = 0; i < part.count[0]; i++, total += cost)
        if (!cost_of_row(costs, &part, i, &cost))
            return FAIL(CLAIM_INVALID, "row %zu has a cost of %g", part.first[0] + i, cost);
    struct part_knots out = {weighing->table, part_index, .count = 0};
    double before = 0, at_knot = 0;
    for (size_t i = 0; i < part.count[0]; i++, before += cost) {
        (void)cost_of_row(costs, &part, i, &cost);
        if (i > 0 && before + cost - at_knot > total / STEPS && out.count + 1 < MOST_KNOTS) {
            out.knots[out.count++] = (struct cost_knot){(ptrdiff_t)(part.first[0] + i), before};
            at_knot = before;
        }
    }
    out.knots[out.count++] = (struct cost_knot){(ptrdiff_t)(part.first[0] + part.count[0]), total};
    return host_call_each(&weighing->origin, 1, deliver, &out, sizeof out);
}

static claim_status check_costs(const struct array *costs)
{
    const struct array_pattern *pattern = &costs->now.layout->pattern;
    if (costs->facts.item_size == 0 && costs->facts.type != CLAIM_F64)
        return FAIL(CLAIM_INVALID, "costs are of type CLAIM_F64, or a ragged array");
    if (pattern->axes[0].split != CLAIM_BLOCK || !pattern_splits_only_rows(pattern))
        return FAIL(CLAIM_INVALID, "an array of costs is split only by blocks of rows");
    return CLAIM_OK;
}

static claim_status join_knots(const struct part_knots *table, unsigned parts,
                               struct row_costs **out)
{
    struct row_costs *costs = *out = calloc(1, costs_bytes((size_t)parts * MOST_KNOTS + 1));
    if (costs == NULL)
        return FAIL_NO_MEMORY("the costs of rows");
    costs->count = 1;
    for (const struct part_knots *part = table; part < table + parts; part++) {
        const double before = costs->knots[costs->count - 1].before;
        for (unsigned i = 0; i < part->count; i++)
            costs->knots[costs->count++] =
                (struct cost_knot){part->knots[i].row, before + part->knots[i].before};
    }
    return isfinite(costs->knots[costs->count - 1].before)
               ? CLAIM_OK
               : FAIL(CLAIM_INVALID, "the sum of the costs is not finite");
}

static claim_status condense(const struct array *costs, struct row_costs **out)
{
    const struct array_layout *layout = costs->now.layout;
    struct weighing weighing = {array_handle(costs), host_self(),
                                calloc(layout->count, sizeof *weighing.table)};
    if (weighing.table == NULL)
        return FAIL_NO_MEMORY("the costs of rows");
    const struct part_visit visit = {
        .array = costs,
        .window = pattern_window(&layout->pattern),
        .fn = weigh_part,
        .arg = &weighing,
        .size = sizeof weighing,
    };
    claim_status status = visit_to_read(&visit, window_size(&visit.window) * sizeof(double));
    if (status == CLAIM_OK)
        status = join_knots(weighing.table, layout->count, out);
    free(weighing.table);
    return status;
}

claim_status claim_array_weigh(claim_array array, claim_array costs, double move_cost)
{
    if (!(move_cost >= 0))
        return FAIL(CLAIM_INVALID, "moving a row cannot cost %g", move_cost);
    struct array_pin pin;
    claim_status status = pin_take_long(costs, FOR_LOOP, &pin);
    if (status != CLAIM_OK)
        return status;
    const ptrdiff_t rows = pin.array->now.layout->pattern.axes[0].extent;
    struct row_costs *condensed = NULL;
    status = check_costs(pin.array);
    if (status == CLAIM_OK)
        status = condense(pin.array, &condensed);
    pins_drop(1, &pin);
    if (status == CLAIM_OK) {
        condensed->move_cost = move_cost;
        status = family_state_costs(array, rows, condensed);
    }
    free(condensed);
    return status;
}
