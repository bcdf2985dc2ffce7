#include "dist/move/family_costs.h"

#include <math.h>
#include <stdlib.h>

/* The highest cost for each core at any place; infinite if the layout has a place that is gone. */
static double slowest_place(const struct array_layout *layout, const struct row_costs *costs,
                            const struct place_list *places, double row_size)
{
    double slowest = 0;
    unsigned found = 0;
    for (unsigned i = 0; i < places->count; i++) {
        const unsigned part_index = layout_part_of(layout, places->shares[i].place);
        if (part_index == NO_PART)
            continue;
        found++;
        const struct index_block block = layout_block(layout, part_index);
        const struct index_span *rows = &block.spans[0];
        if (block.size == 0)
            continue;
        const double width = (double)block.size / (double)span_count(rows) / row_size;
        const double time = (costs_before(costs, rows->end) - costs_before(costs, rows->first)) *
                            width / places->shares[i].cores;
        slowest = time > slowest ? time : slowest;
    }
    return found < layout->count ? INFINITY : slowest;
}

claim_status family_move_pays(const struct array_family *family, const struct place_list *places,
                              bool *pays)
{
    struct array_pattern pattern = family->pattern;
    double row_size = 1;
    for (unsigned dim = 1; dim < DIMS; dim++) {
        if (pattern.axes[dim].split == CLAIM_WHOLE)
            pattern.axes[dim].extent = 1;
        row_size *= (double)pattern.axes[dim].extent;
    }
    pattern.max_places = 0;
    const struct row_costs *costs = family_costs(family);
    struct array_layout *now = layout_create_by_cost(&pattern, &family->places, family->cut_by);
    struct array_layout *coming = layout_create_by_cost(&pattern, places, costs);
    const bool made = now != NULL && coming != NULL;
    if (made) {
        const double staying = slowest_place(now, costs, places, row_size);
        const double moving = slowest_place(coming, costs, places, row_size);
        const double price = (double)layout_moved(now, coming) / row_size * costs->move_cost;
        *pays = isinf(staying) || (moving < WORTH_MOVING * staying && staying - moving > price);
    }
    free(now);
    free(coming);
    return made ? CLAIM_OK : CLAIM_NO_MEMORY;
}
