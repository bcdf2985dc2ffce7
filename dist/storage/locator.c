#include "dist/storage/locator.h"

struct locator locator_for(const struct array *array, claim_place near)
{
    const struct array_layout *layout = array->now.layout;
    const struct pattern_axis *axes = layout->pattern.axes;
    struct locator locator = {array, layout, layout->count, .row_size = 1};
    bool is_flat = axes[0].split == CLAIM_BLOCK && !axes[0].repeated;
    for (unsigned dim = 1; dim < DIMS; dim++) {
        is_flat &= axes[dim].split == CLAIM_WHOLE && axes[dim].halo == 0 && !axes[dim].repeated;
        locator.row_size *= (size_t)axes[dim].extent;
    }
    locator.size = locator.row_size * (size_t)axes[0].extent;
    if (!is_flat) {
        locator.row_size = 0;
        layout_nearest_replica(layout, near, locator.near);
    }
    return locator;
}

struct position_range locator_range(const struct locator *locator, unsigned part_index)
{
    if (locator->row_size == 0)
        return (struct position_range){0};
    return (struct position_range){(size_t)locator->layout->parts[part_index].start[0] *
                                       locator->row_size,
                                   locator->array->now.parts[part_index].block.size};
}

struct element_address locator_find_anywhere(struct locator locator, size_t position)
{
    const struct array *array = locator.array;
    const struct array_layout *layout = locator.layout;
    struct element_address address = {0};
    ptrdiff_t index[DIMS] = {0};
    unsigned parts_inside = 1;
    for (unsigned dim = array->facts.dims; dim-- > 0; parts_inside *= layout->grid[dim]) {
        const struct pattern_axis *axis = &layout->pattern.axes[dim];
        index[dim] = (ptrdiff_t)(dim > 0 ? position % (size_t)axis->extent : position);
        position = dim > 0 ? position / (size_t)axis->extent : 0;
        address.part_index +=
            parts_inside * (axis->split == CLAIM_REPLICATED
                                ? locator.near[dim]
                                : layout_owners(layout, dim, index[dim], index[dim] + 1).first);
    }
    const struct index_block *block = &array->now.parts[address.part_index].block;
    for (unsigned dim = 0; dim < array->facts.dims; dim++)
        address.offset += span_local_index(&block->spans[dim], index[dim]) * block->stride[dim];
    return address;
}
