/* Copies and broadcasts between views. Each part of the target fetches what it needs. */
#include "base/error.h"
#include "dist/move/create.h"
#include "dist/storage/access.h"
#include "dist/storage/transfer.h"
#include "dist/storage/view.h"
#include "dist/storage/visit.h"

#include <stdlib.h>
#include <string.h>

enum { TO, FROM };

struct copy_closure {
    claim_array to, from;
    struct window_mapping mapping;
    bool has_layout; /* that of the source follows, for hosts that may have no record of it */
};

struct part_fetch {
    const struct copy_closure *closure;
    const struct array *to;
    const struct array_layout *from;
    unsigned part_index;
    bool spread;
    uint64_t fetched;
    claim_status status;
};

static void fetch_box(const struct plan_box *box, void *arg)
{
    struct part_fetch *fetch = arg;
    if (fetch->status != CLAIM_OK)
        return;
    const struct index_block *target = &fetch->to->now.parts[fetch->part_index].block;
    const struct index_block source = layout_block(fetch->from, box->from);
    ptrdiff_t to_stride[DIMS];
    for (unsigned dim = 0; dim < DIMS; dim++)
        to_stride[dim] = target->stride[fetch->closure->mapping.to_dim[dim]];
    const struct strided copy =
        strided_of_box(box, to_stride, source.stride, fetch->to->facts.element_size);
    const struct endpoint to = endpoint_of_part(fetch->to, fetch->part_index);
    const struct endpoint from = {fetch->closure->from, fetch->from->parts[box->from].place,
                                  .part_index = box->from};
    fetch->status = transfer_all(&to, &from, &copy, fetch->spread);
    if (to.place.id != from.place.id)
        fetch->fetched += box_size(box);
}

static claim_status fetch_for_part(unsigned part_index, void *arg, bool at_place)
{
    const struct copy_closure *closure = arg;
    struct array *to = array_find(closure->to);
    const struct array_layout *from =
        closure->has_layout ? (const void *)(closure + 1) : array_find(closure->from)->now.layout;
    struct part_fetch fetch = {closure, to, from, part_index, .spread = at_place};
    plan_copy(from, to->now.layout, part_index, &closure->mapping, fetch_box, &fetch);
    array_count(to, 0, fetch.fetched);
    return fetch.status;
}

static claim_status copy_pinned(const struct array_pin pins[2],
                                const struct window_mapping *mapping)
{
    const struct array *to = pins[TO].array;
    const struct array_layout *from = pins[FROM].array->now.layout;
    const size_t layout_size = placement_is_local(&to->now) ? 0 : layout_bytes(from);
    struct copy_closure *closure = malloc(sizeof *closure + layout_size);
    if (closure == NULL)
        return FAIL_NO_MEMORY("a copy");
    *closure = (struct copy_closure){{pins[TO].id}, {pins[FROM].id}, *mapping, layout_size > 0};
    memcpy(closure + 1, from, layout_size);
    const struct part_visit visit = {
        .array = to,
        .window = mapping->to,
        .replicas = ALL_REPLICAS,
        .fn = fetch_for_part,
        .arg = closure,
        .size = sizeof *closure + layout_size,
    };
    const size_t bytes = window_size(&mapping->from) * to->facts.element_size;
    const claim_status status = to->facts.is_snapshot ? visit_to_broadcast(&visit, bytes)
                                                      : visit_to_transfer(&visit, bytes);
    free(closure);
    return status;
}

/* The dimensions, those of extent 1 last and otherwise in order. */
static void sort_dimensions(const struct array_window *window, unsigned sorted[DIMS])
{
    unsigned count = 0;
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (window->shape[dim] != 1)
            sorted[count++] = dim;
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (window->shape[dim] == 1)
            sorted[count++] = dim;
}

/* Pair up the dimensions of shapes that are equal but for extents of 1. */
static bool map_equal(struct window_mapping *mapping)
{
    unsigned to[DIMS], from[DIMS];
    sort_dimensions(&mapping->to, to);
    sort_dimensions(&mapping->from, from);
    for (unsigned n = 0; n < DIMS; n++) {
        if (mapping->to.shape[to[n]] != mapping->from.shape[from[n]])
            return false;
        mapping->to_dim[from[n]] = to[n];
    }
    return true;
}

static bool map_reversed(struct window_mapping *mapping, unsigned to_dims, unsigned from_dims)
{
    for (unsigned dim = 0; dim < DIMS; dim++) {
        mapping->to_dim[dim] = dim < from_dims ? from_dims - 1 - dim : dim;
        if (mapping->from.shape[dim] != mapping->to.shape[mapping->to_dim[dim]])
            return false;
    }
    return to_dims == from_dims;
}

/* As in NumPy, a source with fewer dimensions lines up with the target's last ones. */
static bool map_repeating(struct window_mapping *mapping, unsigned to_dims, unsigned from_dims)
{
    const unsigned missing = to_dims > from_dims ? to_dims - from_dims : 0;
    for (unsigned dim = 0; dim < DIMS; dim++) {
        mapping->to_dim[dim] = (dim + missing) % DIMS;
        const ptrdiff_t extent = mapping->from.shape[dim];
        if (extent != 1 && extent != mapping->to.shape[mapping->to_dim[dim]])
            return false;
    }
    return true;
}

static claim_status refuse_shapes(const struct window_mapping *mapping)
{
    const ptrdiff_t *to = mapping->to.shape, *from = mapping->from.shape;
    return FAIL(CLAIM_INVALID, "a shape of %tdx%tdx%tdx%td does not fit one of %tdx%tdx%tdx%td",
                from[0], from[1], from[2], from[3], to[0], to[1], to[2], to[3]);
}

static claim_status pin_pair(claim_view to, claim_view from, struct array_pin pins[2],
                             struct window_mapping *mapping)
{
    struct array_window windows[2];
    const claim_status status = views_pin(2, (claim_view[]){to, from}, pins, windows);
    if (status == CLAIM_OK)
        *mapping = (struct window_mapping){.to = windows[TO], .from = windows[FROM]};
    return status;
}

/* Fill a new array that lies like the target, and is repeated where the source is too short. */
static claim_status take_snapshot(claim_view to, claim_view from, bool transposes, claim_array *out)
{
    struct array_pin pins[2];
    struct window_mapping mapping;
    claim_status status = pin_pair(to, from, pins, &mapping);
    if (status != CLAIM_OK)
        return status;
    const struct array *target = pins[TO].array, *source = pins[FROM].array;
    const struct array_facts facts = {
        .claim = target->facts.claim,
        .type = source->facts.type,
        .dims = target->facts.dims,
        .element_size = source->facts.element_size,
        .aligned = true,
        .is_snapshot = true,
        .item_type = source->facts.item_type,
        .item_size = source->facts.item_size,
    };
    struct array_pattern pattern = pattern_of_window(&target->now.layout->pattern, &mapping.to);
    const bool fits = transposes
                          ? map_reversed(&mapping, target->facts.dims, source->facts.dims)
                          : map_equal(&mapping) ||
                                map_repeating(&mapping, target->facts.dims, source->facts.dims);
    pins_drop(2, pins); /* a move may be waiting for them, with the claim's arrays locked */
    if (!fits)
        return refuse_shapes(&mapping);

    for (unsigned dim = 0; dim < DIMS; dim++) {
        struct pattern_axis *axis = &pattern.axes[mapping.to_dim[dim]];
        axis->repeated = axis->extent != mapping.from.shape[dim];
    }
    status = create_array(&facts, &pattern, out);
    if (status != CLAIM_OK)
        return status;
    mapping.to = pattern_window(&pattern);
    status = pins_take(2, (claim_array[]){*out, from.array}, pins);
    if (status == CLAIM_OK) {
        status = copy_pinned(pins, &mapping);
        pins_drop(2, pins);
    }
    if (status != CLAIM_OK)
        (void)claim_array_destroy(*out);
    return status;
}

claim_status claim_view_broadcast(claim_view from, claim_view to, claim_view *out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "a broadcast needs a place for its result");
    claim_array snapshot;
    const claim_status status = take_snapshot(to, from, false, &snapshot);
    *out = status == CLAIM_OK ? claim_view_of(snapshot) : (claim_view){0};
    return status;
}

static bool overlap(const struct array_pin pins[2], const struct window_mapping *mapping)
{
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (mapping->to.first[dim] >= mapping->from.first[dim] + mapping->from.shape[dim] ||
            mapping->from.first[dim] >= mapping->to.first[dim] + mapping->to.shape[dim])
            return false;
    return pins[TO].array == pins[FROM].array;
}

/* A snapshot is never shared, so that claim_array_unshare() can tell what it has been given. */
static bool can_share(const struct array_pin pins[2], const struct window_mapping *mapping)
{
    const struct array *to = pins[TO].array, *from = pins[FROM].array;
    const struct array_pattern a = pattern_of_window(&to->now.layout->pattern, &mapping->to);
    const struct array_pattern b = pattern_of_window(&from->now.layout->pattern, &mapping->from);
    return !from->facts.is_snapshot && from->facts.claim.id == to->facts.claim.id &&
           from->facts.dims == to->facts.dims && pattern_matches(&a, &b) &&
           memcmp(mapping->to.shape, mapping->from.shape, sizeof mapping->to.shape) == 0 &&
           !overlap(pins, mapping);
}

claim_status claim_view_share(claim_view from, claim_view to, claim_view *out)
{
    struct array_pin pins[2];
    struct window_mapping mapping;
    if (out != NULL && pin_pair(to, from, pins, &mapping) == CLAIM_OK) {
        const bool shares = can_share(pins, &mapping);
        pins_drop(2, pins);
        if (shares) {
            *out = from;
            return CLAIM_OK;
        }
    }
    return claim_view_broadcast(from, to, out);
}

claim_status claim_array_unshare(claim_array array)
{
    struct array_pin pin;
    const claim_status status = pins_take(1, &array, &pin);
    if (status != CLAIM_OK)
        return status;
    const bool is_snapshot = pin.array->facts.is_snapshot;
    pins_drop(1, &pin);
    return is_snapshot ? claim_array_destroy(array) : CLAIM_OK;
}

static claim_status check_copy(const struct array_pin pins[2], bool transposes,
                               struct window_mapping *mapping)
{
    const struct array *to = pins[TO].array, *from = pins[FROM].array;
    if (to->facts.type != from->facts.type || to->facts.element_size != from->facts.element_size ||
        to->facts.item_type != from->facts.item_type ||
        to->facts.item_size != from->facts.item_size)
        return FAIL(CLAIM_INVALID, "a copy needs the same type of element on both sides");
    const bool fits =
        transposes ? map_reversed(mapping, to->facts.dims, from->facts.dims) : map_equal(mapping);
    return fits ? access_check_writable(to) : refuse_shapes(mapping);
}

static claim_status copy(claim_view to, claim_view from, bool transposes)
{
    struct array_pin pins[2];
    struct window_mapping mapping;
    claim_status status = pin_pair(to, from, pins, &mapping);
    if (status != CLAIM_OK)
        return status;
    status = check_copy(pins, transposes, &mapping);
    const bool direct = !overlap(pins, &mapping);
    if (status == CLAIM_OK && direct)
        status = copy_pinned(pins, &mapping);
    pins_drop(2, pins);
    if (status != CLAIM_OK || direct)
        return status;

    claim_array snapshot;
    status = take_snapshot(to, from, transposes, &snapshot);
    if (status != CLAIM_OK)
        return status;
    status = copy(to, claim_view_of(snapshot), false);
    (void)claim_array_destroy(snapshot);
    return status;
}

claim_status claim_view_copy(claim_view to, claim_view from)
{
    return copy(to, from, false);
}

claim_status claim_view_transpose(claim_view to, claim_view from)
{
    return copy(to, from, true);
}

claim_status claim_array_transpose(claim_array to, claim_array from)
{
    return copy(claim_view_of(to), claim_view_of(from), true);
}

claim_status claim_array_copy(claim_array to, claim_array from)
{
    return claim_view_copy(claim_view_of(to), claim_view_of(from));
}
