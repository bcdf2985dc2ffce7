#include "dist/layout/layout.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

static unsigned largest_prime_factor(unsigned number)
{
    for (unsigned factor = 2; factor * factor <= number;)
        if (number % factor == 0)
            number /= factor;
        else
            factor++;
    return number;
}

/* Each factor goes to the axis whose blocks are longest, which keeps them near square. */
static void choose_grid(struct array_layout *layout)
{
    for (unsigned dim = 0; dim < DIMS; dim++)
        layout->grid[dim] = 1;
    for (unsigned rest = layout->count; rest > 1;) {
        unsigned best = 0;
        double longest = -1;
        for (unsigned dim = 0; dim < DIMS; dim++) {
            const struct pattern_axis *axis = &layout->pattern.axes[dim];
            const double length = (double)axis->root_extent / layout->grid[dim];
            if (axis->split != CLAIM_WHOLE && length > longest) {
                longest = length;
                best = dim;
            }
        }
        const unsigned factor = largest_prime_factor(rest);
        layout->grid[best] *= factor;
        rest /= factor;
    }
}

/* The first index of the axis that is stored with root index `cut` or a later one. */
static ptrdiff_t first_index_from(const struct pattern_axis *axis, ptrdiff_t cut)
{
    if (cut > axis->last)
        return axis->extent;
    return cut <= axis->offset ? 0 : (cut - axis->offset + axis->scale - 1) / axis->scale;
}

/* Blocks are weighted by the cores in their slice of the grid. Cuts are rounded up, so that home
 * is the last place to get an empty block. */
static void cut_blocks(struct array_layout *layout, unsigned dim, const struct place_list *places,
                       const struct row_costs *costs)
{
    const struct pattern_axis *axis = &layout->pattern.axes[dim];
    ptrdiff_t cores = 0;
    for (unsigned coordinate = 0; coordinate < layout->grid[dim]; coordinate++)
        layout->parts[coordinate].start[dim] = 0;
    for (unsigned part_index = 0; part_index < layout->count; part_index++) {
        unsigned coordinates[DIMS];
        layout_coordinates(layout, part_index, coordinates);
        layout->parts[coordinates[dim]].start[dim] += places->shares[part_index].cores;
        cores += places->shares[part_index].cores;
    }
    ptrdiff_t before = 0;
    for (unsigned coordinate = 0; coordinate < layout->grid[dim] && cores > 0; coordinate++) {
        const ptrdiff_t weight = layout->parts[coordinate].start[dim];
        const ptrdiff_t cut = costs != NULL
                                  ? costs_cut(costs, (double)before / (double)cores)
                                  : axis->root_extent / cores * before +
                                        (axis->root_extent % cores * before + cores - 1) / cores;
        layout->parts[coordinate].start[dim] = first_index_from(axis, cut);
        before += weight;
    }
}

static uint64_t nth_id(const struct array_layout *layout, unsigned rank)
{
    return layout->parts[layout->parts[rank].by_id].place.id;
}

/* The rank of the first of `count` sorted parts whose id is not below `id`. */
static unsigned rank_of_id(const struct array_layout *layout, unsigned count, uint64_t id)
{
    unsigned low = 0;
    while (low < count) {
        const unsigned middle = (low + count) / 2;
        if (nth_id(layout, middle) < id)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

void layout_set_places(struct array_layout *layout, const struct place_list *places)
{
    for (unsigned part_index = 0; part_index < layout->count; part_index++) {
        layout->parts[part_index].place = places->shares[part_index].place;
        layout->parts[part_index].node = places->shares[part_index].node;
        const unsigned rank = rank_of_id(layout, part_index, places->shares[part_index].place.id);
        for (unsigned later = part_index; later > rank; later--)
            layout->parts[later].by_id = layout->parts[later - 1].by_id;
        layout->parts[rank].by_id = part_index;
    }
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (layout->pattern.axes[dim].split == CLAIM_BLOCK && layout->grid[dim] > 1)
            cut_blocks(layout, dim, places, NULL);
}

size_t layout_bytes(const struct array_layout *layout)
{
    return sizeof *layout + layout->count * sizeof *layout->parts;
}

struct array_layout *layout_create(const struct array_pattern *pattern,
                                   const struct place_list *places)
{
    const bool limited = pattern->max_places != 0 && pattern->max_places < places->count;
    const struct array_layout head = {*pattern,
                                      .count = limited ? pattern->max_places : places->count};
    struct array_layout *layout = calloc(1, layout_bytes(&head));
    if (layout == NULL) {
        (void)FAIL_NO_MEMORY("the layout of an array");
        return NULL;
    }
    *layout = head;
    choose_grid(layout);
    layout_set_places(layout, places);
    return layout;
}

struct array_layout *layout_create_by_cost(const struct array_pattern *pattern,
                                           const struct place_list *places,
                                           const struct row_costs *costs)
{
    struct array_layout *layout = layout_create(pattern, places);
    if (layout != NULL && costs != NULL && layout->grid[0] > 1)
        cut_blocks(layout, 0, places, costs);
    return layout;
}

struct array_layout *layout_copy(const struct array_layout *layout)
{
    struct array_layout *copy = malloc(layout_bytes(layout));
    if (copy != NULL)
        return memcpy(copy, layout, layout_bytes(layout));
    (void)FAIL_NO_MEMORY("the layout of an array");
    return NULL;
}

bool layout_equal(const struct array_layout *a, const struct array_layout *b)
{
    return a->count == b->count && memcmp(a->parts, b->parts, a->count * sizeof *a->parts) == 0;
}

unsigned layout_part_of(const struct array_layout *layout, claim_place place)
{
    const unsigned rank = rank_of_id(layout, layout->count, place.id);
    const bool found = rank < layout->count && nth_id(layout, rank) == place.id;
    return found ? layout->parts[rank].by_id : NO_PART;
}

void layout_coordinates(const struct array_layout *layout, unsigned part_index,
                        unsigned coordinates[DIMS])
{
    for (unsigned dim = DIMS; dim-- > 0;) {
        coordinates[dim] = part_index % layout->grid[dim];
        part_index /= layout->grid[dim];
    }
}

void layout_nearest_replica(const struct array_layout *layout, claim_place place,
                            unsigned coordinates[DIMS])
{
    const unsigned part_index =
        pattern_has_replicas(&layout->pattern) ? layout_part_of(layout, place) : NO_PART;
    if (part_index != NO_PART)
        layout_coordinates(layout, part_index, coordinates);
}

unsigned layout_part_at(const struct array_layout *layout, const unsigned coordinates[DIMS])
{
    unsigned part_index = 0;
    for (unsigned dim = 0; dim < DIMS; dim++)
        part_index = part_index * layout->grid[dim] + coordinates[dim];
    return part_index;
}

struct index_span layout_span(const struct array_layout *layout, unsigned dim, unsigned coordinate)
{
    const struct pattern_axis *axis = &layout->pattern.axes[dim];
    if (axis->split == CLAIM_CYCLIC)
        return span_cyclic(axis->extent, axis->cycle, axis->offset, coordinate, layout->grid[dim]);
    if (axis->split != CLAIM_BLOCK)
        return span_range(0, axis->extent);
    const bool is_last = coordinate + 1 == layout->grid[dim];
    return span_range(layout->parts[coordinate].start[dim],
                      is_last ? axis->extent : layout->parts[coordinate + 1].start[dim]);
}

struct index_span layout_framed_span(const struct array_layout *layout, unsigned dim,
                                     unsigned coordinate)
{
    const struct pattern_axis *axis = &layout->pattern.axes[dim];
    struct index_span span = layout_span(layout, dim, coordinate);
    if (span.first == span.end)
        return span;
    if (span.first == 0)
        span.first = span.local = -axis_frame(axis);
    if (span.end == axis->extent)
        span.end += axis_frame(axis);
    return span;
}

static unsigned block_of_index(const struct array_layout *layout, unsigned dim, ptrdiff_t index)
{
    index = larger(0, smaller(index, layout->pattern.axes[dim].extent - 1));
    unsigned low = 0, high = layout->grid[dim];
    while (high - low > 1) {
        const unsigned middle = (low + high) / 2;
        if (layout->parts[middle].start[dim] <= index)
            low = middle;
        else
            high = middle;
    }
    return low;
}

struct coordinate_range layout_owners(const struct array_layout *layout, unsigned dim,
                                      ptrdiff_t first, ptrdiff_t end)
{
    const struct pattern_axis *axis = &layout->pattern.axes[dim];
    const unsigned grid = layout->grid[dim];
    if (grid == 1 || axis->split == CLAIM_REPLICATED)
        return (struct coordinate_range){0, grid};
    if (axis->split == CLAIM_BLOCK) {
        const unsigned low = block_of_index(layout, dim, first);
        return (struct coordinate_range){low, block_of_index(layout, dim, end - 1) - low + 1};
    }
    const ptrdiff_t low = (first + axis->offset) / axis->cycle;
    const ptrdiff_t high = (end - 1 + axis->offset) / axis->cycle;
    return (struct coordinate_range){(unsigned)(low % grid),
                                     (unsigned)smaller(high - low + 1, grid)};
}

struct index_block layout_block(const struct array_layout *layout, unsigned part_index)
{
    unsigned coordinates[DIMS];
    layout_coordinates(layout, part_index, coordinates);
    struct index_block block;
    block.size = block.stored = 1;
    block.origin = 0;
    for (unsigned dim = DIMS; dim-- > 0;) {
        const struct pattern_axis *axis = &layout->pattern.axes[dim];
        block.spans[dim] = layout_span(layout, dim, coordinates[dim]);
        const ptrdiff_t count = span_count(&block.spans[dim]);
        block.stride[dim] = axis->repeated ? 0 : (ptrdiff_t)block.stored;
        block.origin += (size_t)axis->halo * block.stored;
        block.size *= (size_t)count;
        block.stored *= axis->repeated ? 1 : (size_t)(count + 2 * axis->halo);
    }
    if (block.size == 0)
        block.stored = 0;
    return block;
}

size_t block_overlap(const struct index_block *a, const struct index_block *b)
{
    size_t shared = 1;
    for (unsigned dim = 0; dim < DIMS && shared != 0; dim++)
        shared *= (size_t)span_overlap(&a->spans[dim], &b->spans[dim]);
    return shared;
}

size_t layout_moved(const struct array_layout *before, const struct array_layout *after)
{
    size_t moved = 0;
    for (unsigned part_index = 0; part_index < after->count; part_index++) {
        const struct index_block coming = layout_block(after, part_index);
        const unsigned old_index = layout_part_of(before, after->parts[part_index].place);
        moved += coming.size;
        if (old_index != NO_PART) {
            const struct index_block held = layout_block(before, old_index);
            moved -= block_overlap(&held, &coming);
        }
    }
    return moved;
}

struct part_search {
    const struct array_layout *layout;
    const struct array_window *window;
    enum replicas replicas;
    part_index_fn *fn;
    void *arg;
};

static void search_parts(const struct part_search *search, unsigned dim, unsigned outer)
{
    if (dim == DIMS) {
        search->fn(outer, search->arg);
        return;
    }
    const struct array_layout *layout = search->layout;
    if (layout->grid[dim] == 1) {
        search_parts(search, dim + 1, outer);
        return;
    }
    const ptrdiff_t first = search->window->first[dim], end = first + search->window->shape[dim];
    struct coordinate_range owners = layout_owners(layout, dim, first, end);
    if (search->replicas == FIRST_REPLICA && layout->pattern.axes[dim].split == CLAIM_REPLICATED)
        owners.count = 1;
    for (unsigned i = 0; i < owners.count; i++) {
        const unsigned coordinate = (owners.first + i) % layout->grid[dim];
        const struct index_span held = layout_span(layout, dim, coordinate);
        if (held.first != held.end)
            search_parts(search, dim + 1, outer * layout->grid[dim] + coordinate);
    }
}

void layout_each_part(const struct array_layout *layout, const struct array_window *window,
                      enum replicas replicas, part_index_fn *fn, void *arg)
{
    if (window_size(window) != 0)
        search_parts(&(struct part_search){layout, window, replicas, fn, arg}, 0, 0);
}
