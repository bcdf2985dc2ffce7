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
static void choose_grid(struct layout *layout)
{
    for (unsigned dim = 0; dim < DIMS; dim++)
        layout->grid[dim] = 1;
    for (unsigned rest = layout->count; rest > 1;) {
        unsigned best = 0;
        double longest = -1;
        for (unsigned dim = 0; dim < DIMS; dim++) {
            const struct axis *axis = &layout->pattern.axes[dim];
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

/* The first index of the axis that lives with root index `cut` or a later one. */
static ptrdiff_t first_index_from(const struct axis *axis, ptrdiff_t cut)
{
    if (cut > axis->last)
        return axis->extent;
    return cut <= axis->offset ? 0 : (cut - axis->offset + axis->scale - 1) / axis->scale;
}

/* Blocks are weighted by the cores in their slice of the grid. Cuts are rounded up, so that home
 * is never the one to go empty. */
static void cut_blocks(struct layout *layout, unsigned dim, const struct place_list *roll)
{
    const struct axis *axis = &layout->pattern.axes[dim];
    ptrdiff_t cores = 0;
    for (unsigned coordinate = 0; coordinate < layout->grid[dim]; coordinate++)
        layout->seats[coordinate].start[dim] = 0;
    for (unsigned seat = 0; seat < layout->count; seat++) {
        unsigned coordinates[DIMS];
        layout_coordinates(layout, seat, coordinates);
        layout->seats[coordinates[dim]].start[dim] += roll->shares[seat].cores;
        cores += roll->shares[seat].cores;
    }
    ptrdiff_t before = 0;
    for (unsigned coordinate = 0; coordinate < layout->grid[dim] && cores > 0; coordinate++) {
        const ptrdiff_t weight = layout->seats[coordinate].start[dim];
        const ptrdiff_t cut = axis->root_extent / cores * before +
                              (axis->root_extent % cores * before + cores - 1) / cores;
        layout->seats[coordinate].start[dim] = first_index_from(axis, cut);
        before += weight;
    }
}

static uint64_t nth_id(const struct layout *layout, unsigned rank)
{
    return layout->seats[layout->seats[rank].by_id].place.id;
}

/* The rank of the first of `count` sorted seats whose id is not below `id`. */
static unsigned rank_of_id(const struct layout *layout, unsigned count, uint64_t id)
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

void layout_reseat(struct layout *layout, const struct place_list *roll)
{
    for (unsigned seat = 0; seat < layout->count; seat++) {
        layout->seats[seat].place = roll->shares[seat].place;
        layout->seats[seat].node = roll->shares[seat].node;
        const unsigned rank = rank_of_id(layout, seat, roll->shares[seat].place.id);
        for (unsigned later = seat; later > rank; later--)
            layout->seats[later].by_id = layout->seats[later - 1].by_id;
        layout->seats[rank].by_id = seat;
    }
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (layout->pattern.axes[dim].split == CLAIM_BLOCK && layout->grid[dim] > 1)
            cut_blocks(layout, dim, roll);
}

size_t layout_bytes(const struct layout *layout)
{
    return sizeof *layout + layout->count * sizeof *layout->seats;
}

struct layout *layout_create(const struct pattern *pattern, const struct place_list *roll)
{
    const bool limited = pattern->max_places != 0 && pattern->max_places < roll->count;
    const struct layout head = {*pattern, .count = limited ? pattern->max_places : roll->count};
    struct layout *layout = calloc(1, layout_bytes(&head));
    if (layout == NULL) {
        (void)FAIL_NO_MEMORY("the layout of an array");
        return NULL;
    }
    *layout = head;
    choose_grid(layout);
    layout_reseat(layout, roll);
    return layout;
}

bool layout_equal(const struct layout *a, const struct layout *b)
{
    return a->count == b->count && memcmp(a->seats, b->seats, a->count * sizeof *a->seats) == 0;
}

unsigned layout_seat_of(const struct layout *layout, claim_place place)
{
    const unsigned rank = rank_of_id(layout, layout->count, place.id);
    const bool found = rank < layout->count && nth_id(layout, rank) == place.id;
    return found ? layout->seats[rank].by_id : NO_SEAT;
}

void layout_coordinates(const struct layout *layout, unsigned seat, unsigned coordinates[DIMS])
{
    for (unsigned dim = DIMS; dim-- > 0;) {
        coordinates[dim] = seat % layout->grid[dim];
        seat /= layout->grid[dim];
    }
}

void layout_nearest_replica(const struct layout *layout, claim_place place,
                            unsigned coordinates[DIMS])
{
    const unsigned seat =
        pattern_has_replicas(&layout->pattern) ? layout_seat_of(layout, place) : NO_SEAT;
    if (seat != NO_SEAT)
        layout_coordinates(layout, seat, coordinates);
}

unsigned layout_seat_at(const struct layout *layout, const unsigned coordinates[DIMS])
{
    unsigned seat = 0;
    for (unsigned dim = 0; dim < DIMS; dim++)
        seat = seat * layout->grid[dim] + coordinates[dim];
    return seat;
}

struct span layout_span(const struct layout *layout, unsigned dim, unsigned coordinate)
{
    const struct axis *axis = &layout->pattern.axes[dim];
    if (axis->split == CLAIM_CYCLIC)
        return span_cyclic(axis->extent, axis->cycle, axis->offset, coordinate, layout->grid[dim]);
    if (axis->split != CLAIM_BLOCK)
        return span_range(0, axis->extent);
    const bool is_last = coordinate + 1 == layout->grid[dim];
    return span_range(layout->seats[coordinate].start[dim],
                      is_last ? axis->extent : layout->seats[coordinate + 1].start[dim]);
}

struct span layout_framed_span(const struct layout *layout, unsigned dim, unsigned coordinate)
{
    const struct axis *axis = &layout->pattern.axes[dim];
    struct span span = layout_span(layout, dim, coordinate);
    if (span.first == span.end)
        return span;
    if (span.first == 0)
        span.first = span.local = -axis_frame(axis);
    if (span.end == axis->extent)
        span.end += axis_frame(axis);
    return span;
}

static unsigned block_holding(const struct layout *layout, unsigned dim, ptrdiff_t index)
{
    index = larger(0, smaller(index, layout->pattern.axes[dim].extent - 1));
    unsigned low = 0, high = layout->grid[dim];
    while (high - low > 1) {
        const unsigned middle = (low + high) / 2;
        if (layout->seats[middle].start[dim] <= index)
            low = middle;
        else
            high = middle;
    }
    return low;
}

struct coordinates layout_holders(const struct layout *layout, unsigned dim, ptrdiff_t first,
                                  ptrdiff_t end)
{
    const struct axis *axis = &layout->pattern.axes[dim];
    const unsigned grid = layout->grid[dim];
    if (grid == 1 || axis->split == CLAIM_REPLICATED)
        return (struct coordinates){0, grid};
    if (axis->split == CLAIM_BLOCK) {
        const unsigned low = block_holding(layout, dim, first);
        return (struct coordinates){low, block_holding(layout, dim, end - 1) - low + 1};
    }
    const ptrdiff_t low = (first + axis->offset) / axis->cycle;
    const ptrdiff_t high = (end - 1 + axis->offset) / axis->cycle;
    return (struct coordinates){(unsigned)(low % grid), (unsigned)smaller(high - low + 1, grid)};
}

struct block layout_block(const struct layout *layout, unsigned seat)
{
    unsigned coordinates[DIMS];
    layout_coordinates(layout, seat, coordinates);
    struct block block;
    block.size = block.stored = 1;
    block.origin = 0;
    for (unsigned dim = DIMS; dim-- > 0;) {
        const struct axis *axis = &layout->pattern.axes[dim];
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

size_t block_overlap(const struct block *a, const struct block *b)
{
    size_t shared = 1;
    for (unsigned dim = 0; dim < DIMS && shared != 0; dim++)
        shared *= (size_t)span_overlap(&a->spans[dim], &b->spans[dim]);
    return shared;
}

size_t layout_moved(const struct layout *before, const struct layout *after)
{
    size_t moved = 0;
    for (unsigned seat = 0; seat < after->count; seat++) {
        const struct block coming = layout_block(after, seat);
        const unsigned old_seat = layout_seat_of(before, after->seats[seat].place);
        moved += coming.size;
        if (old_seat != NO_SEAT) {
            const struct block held = layout_block(before, old_seat);
            moved -= block_overlap(&held, &coming);
        }
    }
    return moved;
}

struct seat_search {
    const struct layout *layout;
    const struct window *window;
    enum replicas replicas;
    seat_fn *fn;
    void *arg;
};

static void search_seats(const struct seat_search *search, unsigned dim, unsigned outer)
{
    if (dim == DIMS) {
        search->fn(outer, search->arg);
        return;
    }
    const struct layout *layout = search->layout;
    if (layout->grid[dim] == 1) {
        search_seats(search, dim + 1, outer);
        return;
    }
    const ptrdiff_t first = search->window->first[dim], end = first + search->window->shape[dim];
    struct coordinates holders = layout_holders(layout, dim, first, end);
    if (search->replicas == FIRST_REPLICA && layout->pattern.axes[dim].split == CLAIM_REPLICATED)
        holders.count = 1;
    for (unsigned i = 0; i < holders.count; i++) {
        const unsigned coordinate = (holders.first + i) % layout->grid[dim];
        const struct span held = layout_span(layout, dim, coordinate);
        if (held.first != held.end)
            search_seats(search, dim + 1, outer * layout->grid[dim] + coordinate);
    }
}

void layout_each_seat(const struct layout *layout, const struct window *window,
                      enum replicas replicas, seat_fn *fn, void *arg)
{
    if (window_size(window) != 0)
        search_seats(&(struct seat_search){layout, window, replicas, fn, arg}, 0, 0);
}
