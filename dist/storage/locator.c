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

struct axis_address {
    unsigned coordinate;
    size_t local;
};

/* Blocks are dealt from index -offset on, so a coordinate may have had indices before 0. */
static struct axis_address find_in_cycle(const struct pattern_axis *axis, size_t grid, size_t index)
{
    const size_t cycle = (size_t)axis->cycle;
    const size_t offset = axis->offset != 0 ? (size_t)axis->offset % (cycle * grid) : 0;
    const size_t block = cycle > 1 ? (index + offset) / cycle : index + offset;
    const size_t coordinate = block % grid, into_block = index + offset - block * cycle;
    const ptrdiff_t before_zero =
        larger(0, smaller((ptrdiff_t)offset - (ptrdiff_t)(coordinate * cycle), axis->cycle));
    return (struct axis_address){(unsigned)coordinate,
                                 block / grid * cycle + into_block - (size_t)before_zero};
}

static struct axis_address find_on_axis(const struct locator *locator, unsigned dim, size_t index)
{
    const struct array_layout *layout = locator->layout;
    const struct pattern_axis *axis = &layout->pattern.axes[dim];
    if (layout->grid[dim] == 1)
        return (struct axis_address){0, index};
    if (axis->split == CLAIM_CYCLIC)
        return find_in_cycle(axis, layout->grid[dim], index);
    if (axis->split == CLAIM_REPLICATED)
        return (struct axis_address){locator->near[dim], index};
    const struct element_address found = locator_search(layout, dim, layout->grid[dim], 1, index);
    return (struct axis_address){found.part_index, (size_t)found.offset};
}

struct element_address locator_find_anywhere(const struct locator *locator, size_t position)
{
    const struct array_layout *layout = locator->layout;
    const unsigned dims = locator->array->facts.dims;
    struct element_address address = {0};
    size_t local[DIMS];
    unsigned parts_inside = 1;
    for (unsigned dim = dims; dim-- > 0; parts_inside *= layout->grid[dim]) {
        const size_t extent = (size_t)layout->pattern.axes[dim].extent;
        const size_t outer = dim > 0 ? position / extent : 0;
        const struct axis_address found = find_on_axis(locator, dim, position - outer * extent);
        address.part_index += parts_inside * found.coordinate;
        local[dim] = found.local;
        position = outer;
    }
    const struct index_block *block = &locator->array->now.parts[address.part_index].block;
    for (unsigned dim = 0; dim < dims; dim++)
        address.offset += (ptrdiff_t)local[dim] * block->stride[dim];
    return address;
}
