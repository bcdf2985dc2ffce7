#include "dist/layout/plan.h"

/* A walk over the dimensions: each level adds one segment to the box. */
struct fetch {
    const struct layout *from;
    const struct span *wanted;
    bool every_replica;
    unsigned replica[DIMS]; /* or else the coordinate to read on a replicated axis */
    box_fn *fn;
    void *arg;
    unsigned dim, dims;
    unsigned coordinates[DIMS];
    struct box box;
};

static void fetch_along(struct fetch *fetch);

static void add_segment(const struct segment *segment, void *arg)
{
    struct fetch *fetch = arg;
    fetch->box.along[fetch->dim++] = *segment;
    if (fetch->dim < fetch->dims) {
        fetch_along(fetch);
    } else {
        fetch->box.from = layout_seat_at(fetch->from, fetch->coordinates);
        fetch->fn(&fetch->box, fetch->arg);
    }
    fetch->dim--;
}

static void fetch_along(struct fetch *fetch)
{
    const struct layout *from = fetch->from;
    const unsigned dim = fetch->dim;
    const struct span *wanted = &fetch->wanted[dim];
    const bool one_replica =
        from->pattern.axes[dim].split == CLAIM_REPLICATED && !fetch->every_replica;
    const struct coordinates holders = one_replica
                                           ? (struct coordinates){fetch->replica[dim], 1}
                                           : layout_holders(from, dim, wanted->first, wanted->end);
    for (unsigned i = 0; i < holders.count; i++) {
        const unsigned next = holders.first + i;
        fetch->coordinates[dim] = next < from->grid[dim] ? next : next - from->grid[dim];
        const struct span held = layout_framed_span(from, dim, fetch->coordinates[dim]);
        span_intersect(wanted, &held, add_segment, fetch);
    }
}

static bool is_lacking(const struct layout *layout, unsigned dim)
{
    const struct axis *axis = &layout->pattern.axes[dim];
    return axis->extent == 1 && axis->halo == 0 && layout->grid[dim] == 1;
}

void plan_fetch(const struct layout *from, const struct span wanted[DIMS], claim_place near,
                box_fn *fn, void *arg)
{
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (wanted[dim].first == wanted[dim].end)
            return;
    struct fetch fetch = {from, wanted, near.id == EVERY_REPLICA.id, .fn = fn, .arg = arg};
    layout_nearest_replica(from, near, fetch.replica);
    /* Most arrays lack the last dimensions, which then need no search. */
    for (fetch.dims = DIMS; fetch.dims > 1 && is_lacking(from, fetch.dims - 1); fetch.dims--)
        fetch.box.along[fetch.dims - 1] =
            (struct segment){.length = 1, .repeat = 1, .to = wanted[fetch.dims - 1].local};
    fetch_along(&fetch);
}

/* What a seat has to be sent along one axis. Of a repeated element, once is enough. */
static struct span needed(const struct layout *layout, unsigned dim, struct span held)
{
    return layout->pattern.axes[dim].repeated ? span_clip(&held, held.first, held.first + 1) : held;
}

void plan_move(const struct layout *before, const struct layout *after, unsigned seat, box_fn *fn,
               void *arg)
{
    unsigned coordinates[DIMS];
    layout_coordinates(after, seat, coordinates);
    struct span wanted[DIMS];
    for (unsigned dim = 0; dim < DIMS; dim++)
        wanted[dim] = needed(after, dim, layout_framed_span(after, dim, coordinates[dim]));
    plan_fetch(before, wanted, after->seats[seat].place, fn, arg);
}

void plan_copy(const struct layout *from, const struct layout *to, unsigned seat,
               const struct mapping *mapping, box_fn *fn, void *arg)
{
    unsigned coordinates[DIMS];
    layout_coordinates(to, seat, coordinates);
    struct span wanted[DIMS];
    for (unsigned from_dim = 0; from_dim < DIMS; from_dim++) {
        const unsigned dim = mapping->to_dim[from_dim];
        const ptrdiff_t first = mapping->to.first[dim];
        struct span held = layout_span(to, dim, coordinates[dim]);
        held = needed(to, dim, span_clip(&held, first, first + mapping->to.shape[dim]));
        const ptrdiff_t origin = to->pattern.axes[dim].repeated ? held.first : first;
        wanted[from_dim] = span_shift(&held, mapping->from.first[from_dim] - origin);
    }
    plan_fetch(from, wanted, to->seats[seat].place, fn, arg);
}

struct halo {
    const struct layout *layout;
    unsigned seat;
    box_fn *fn;
    void *arg;
    unsigned coordinates[DIMS];
    struct span wanted[DIMS];
};

static void halo_along(struct halo *halo, unsigned dim, bool outside);

/* The halo cells [first, end) of a part whose elements start at `origin`. A periodic halo that is
 * wider than the array wraps around more than once. */
static void halo_side(struct halo *halo, unsigned dim, ptrdiff_t origin, ptrdiff_t first,
                      ptrdiff_t end)
{
    const struct axis *axis = &halo->layout->pattern.axes[dim];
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

/* Along each axis a part has a middle and two sides. Its halo is all but the middle of all. */
static void halo_along(struct halo *halo, unsigned dim, bool outside)
{
    const struct layout *layout = halo->layout;
    if (dim == DIMS) {
        if (outside)
            plan_fetch(layout, halo->wanted, layout->seats[halo->seat].place, halo->fn, halo->arg);
        return;
    }
    const ptrdiff_t width = layout->pattern.axes[dim].halo;
    const struct span own = layout_span(layout, dim, halo->coordinates[dim]);
    const struct span middle = layout_framed_span(layout, dim, halo->coordinates[dim]);
    if (own.first == own.end)
        return;
    halo_side(halo, dim, own.first, own.first - width, middle.first);
    halo->wanted[dim] = middle;
    halo_along(halo, dim + 1, outside);
    halo_side(halo, dim, own.first, middle.end, own.end + width);
}

void plan_halo(const struct layout *layout, unsigned seat, box_fn *fn, void *arg)
{
    struct halo halo = {layout, seat, .fn = fn, .arg = arg};
    layout_coordinates(layout, seat, halo.coordinates);
    halo_along(&halo, 0, false);
}

size_t box_size(const struct box *box)
{
    size_t size = 1;
    for (unsigned dim = 0; dim < DIMS; dim++)
        size *= (size_t)(box->along[dim].length * box->along[dim].repeat);
    return size;
}
