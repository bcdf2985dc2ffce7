#include "dist/layout/plan.h"

/* A walk over the dimensions: each level adds one segment to the box. */
struct fetch_walk {
    const struct array_layout *from;
    const struct index_span *wanted;
    bool every_replica;
    unsigned replica[DIMS]; /* or else the coordinate to read on a replicated axis */
    box_fn *fn;
    void *arg;
    unsigned dim, dims;
    unsigned coordinates[DIMS];
    struct plan_box box;
};

static void fetch_along(struct fetch_walk *fetch);

static void add_segment(const struct span_segment *segment, void *arg)
{
    struct fetch_walk *fetch = arg;
    fetch->box.along[fetch->dim++] = *segment;
    if (fetch->dim < fetch->dims) {
        fetch_along(fetch);
    } else {
        fetch->box.from = layout_part_at(fetch->from, fetch->coordinates);
        fetch->fn(&fetch->box, fetch->arg);
    }
    fetch->dim--;
}

static void fetch_along(struct fetch_walk *fetch)
{
    const struct array_layout *from = fetch->from;
    const unsigned dim = fetch->dim;
    const struct index_span *wanted = &fetch->wanted[dim];
    const bool one_replica =
        from->pattern.axes[dim].split == CLAIM_REPLICATED && !fetch->every_replica;
    const struct coordinate_range owners =
        one_replica ? (struct coordinate_range){fetch->replica[dim], 1}
                    : layout_owners(from, dim, wanted->first, wanted->end);
    for (unsigned i = 0; i < owners.count; i++) {
        const unsigned next = owners.first + i;
        fetch->coordinates[dim] = next < from->grid[dim] ? next : next - from->grid[dim];
        const struct index_span held = layout_framed_span(from, dim, fetch->coordinates[dim]);
        span_intersect(wanted, &held, add_segment, fetch);
    }
}

static bool is_lacking(const struct array_layout *layout, unsigned dim)
{
    const struct pattern_axis *axis = &layout->pattern.axes[dim];
    return axis->extent == 1 && axis->halo == 0 && layout->grid[dim] == 1;
}

void plan_fetch(const struct array_layout *from, const struct index_span wanted[DIMS],
                claim_place near, box_fn *fn, void *arg)
{
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (wanted[dim].first == wanted[dim].end)
            return;
    struct fetch_walk fetch = {from, wanted, near.id == EVERY_REPLICA.id, .fn = fn, .arg = arg};
    layout_nearest_replica(from, near, fetch.replica);
    /* Most arrays lack the last dimensions, which then need no search. */
    for (fetch.dims = DIMS; fetch.dims > 1 && is_lacking(from, fetch.dims - 1); fetch.dims--)
        fetch.box.along[fetch.dims - 1] =
            (struct span_segment){.length = 1, .repeat = 1, .to = wanted[fetch.dims - 1].local};
    fetch_along(&fetch);
}

/* What a part must receive along one axis. A repeated element is stored, and so sent, only once. */
static struct index_span needed(const struct array_layout *layout, unsigned dim,
                                struct index_span held)
{
    return layout->pattern.axes[dim].repeated ? span_clip(&held, held.first, held.first + 1) : held;
}

void plan_move(const struct array_layout *before, const struct array_layout *after,
               unsigned part_index, box_fn *fn, void *arg)
{
    unsigned coordinates[DIMS];
    layout_coordinates(after, part_index, coordinates);
    struct index_span wanted[DIMS];
    for (unsigned dim = 0; dim < DIMS; dim++)
        wanted[dim] = needed(after, dim, layout_framed_span(after, dim, coordinates[dim]));
    plan_fetch(before, wanted, after->parts[part_index].place, fn, arg);
}

void plan_copy(const struct array_layout *from, const struct array_layout *to, unsigned part_index,
               const struct window_mapping *mapping, box_fn *fn, void *arg)
{
    unsigned coordinates[DIMS];
    layout_coordinates(to, part_index, coordinates);
    struct index_span wanted[DIMS];
    for (unsigned from_dim = 0; from_dim < DIMS; from_dim++) {
        const unsigned dim = mapping->to_dim[from_dim];
        const ptrdiff_t first = mapping->to.first[dim];
        struct index_span held = layout_span(to, dim, coordinates[dim]);
        held = needed(to, dim, span_clip(&held, first, first + mapping->to.shape[dim]));
        const ptrdiff_t origin = to->pattern.axes[dim].repeated ? held.first : first;
        wanted[from_dim] = span_shift(&held, mapping->from.first[from_dim] - origin);
    }
    plan_fetch(from, wanted, to->parts[part_index].place, fn, arg);
}

struct halo_walk {
    const struct array_layout *layout;
    unsigned part_index;
    box_fn *fn;
    void *arg;
    unsigned coordinates[DIMS];
    struct index_span wanted[DIMS];
};

static void halo_along(struct halo_walk *halo, unsigned dim, bool outside);

/* The halo cells [first, end) of a part whose elements start at `origin`. A periodic halo that is
 * wider than the array wraps around more than once. */
static void halo_side(struct halo_walk *halo, unsigned dim, ptrdiff_t origin, ptrdiff_t first,
                      ptrdiff_t end)
{
    const struct pattern_axis *axis = &halo->layout->pattern.axes[dim];
    while (first < end) {
        const ptrdiff_t source =
            axis->periodic ? (first % axis->extent + axis->extent) % axis->extent : first;
        const ptrdiff_t length =
            axis->periodic ? smaller(end - first, axis->extent - source) : end - first;
        halo->wanted[dim] = span_range(source, source + length);
        halo->wanted[dim].local = first - origin;
        halo_along(halo, dim + 1, true);
        first += length;
    }
}

/* Along each axis a part has a middle and two sides. Every combination of them is halo, except the
 * one that is in the middle along all axes. */
static void halo_along(struct halo_walk *halo, unsigned dim, bool outside)
{
    const struct array_layout *layout = halo->layout;
    if (dim == DIMS) {
        if (outside)
            plan_fetch(layout, halo->wanted, layout->parts[halo->part_index].place, halo->fn,
                       halo->arg);
        return;
    }
    const ptrdiff_t width = layout->pattern.axes[dim].halo;
    const struct index_span own = layout_span(layout, dim, halo->coordinates[dim]);
    const struct index_span middle = layout_framed_span(layout, dim, halo->coordinates[dim]);
    if (own.first == own.end)
        return;
    halo_side(halo, dim, own.first, own.first - width, middle.first);
    halo->wanted[dim] = middle;
    halo_along(halo, dim + 1, outside);
    halo_side(halo, dim, own.first, middle.end, own.end + width);
}

void plan_halo(const struct array_layout *layout, unsigned part_index, box_fn *fn, void *arg)
{
    struct halo_walk halo = {layout, part_index, .fn = fn, .arg = arg};
    layout_coordinates(layout, part_index, halo.coordinates);
    halo_along(&halo, 0, false);
}

size_t box_size(const struct plan_box *box)
{
    size_t size = 1;
    for (unsigned dim = 0; dim < DIMS; dim++)
        size *= (size_t)(box->along[dim].length * box->along[dim].repeat);
    return size;
}
