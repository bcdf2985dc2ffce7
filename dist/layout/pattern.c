#include "dist/layout/pattern.h"

#include "base/element.h"
#include "base/error.h"
#include "dist/layout/span.h"

/* 64 TiB. Below this, no arithmetic on indices overflows. */
#define MOST_BYTES ((size_t)1 << 46)

static ptrdiff_t capped(size_t value, ptrdiff_t cap)
{
    return value < (size_t)cap ? (ptrdiff_t)value : cap;
}

/* The root index that is at the same place as `index`. */
static ptrdiff_t root_index(const struct pattern_axis *axis, ptrdiff_t index)
{
    if (axis->split == CLAIM_CYCLIC)
        return axis->offset + index;
    const bool beyond = index > (axis->last - axis->offset) / axis->scale;
    return beyond ? axis->last : axis->offset + axis->scale * index;
}

/* An axis whose index i is at the same place as index `scale * i + offset` of the parent. The
 * fields are in a normal form, so that axes which differ in them differ in their blocks. */
static struct pattern_axis axis_aligned(const struct pattern_axis *parent, ptrdiff_t extent,
                                        size_t scale, size_t offset)
{
    struct pattern_axis axis = {
        .extent = extent,
        .split = parent->split,
        .cycle = parent->cycle,
        .root_extent = parent->root_extent,
        .scale = 1,
    };
    if (axis.split == CLAIM_CYCLIC)
        axis.offset = parent->offset + capped(offset, parent->extent);
    if (axis.split != CLAIM_BLOCK)
        return axis;
    axis.offset = root_index(parent, capped(offset, parent->extent));
    axis.last = parent->last;
    const ptrdiff_t step = capped(scale, parent->root_extent / parent->scale + 1) * parent->scale;
    if (extent > 1)
        axis.scale = larger(1, smaller(step, axis.last - axis.offset));
    axis.last = root_index(&axis, larger(0, extent - 1));
    return axis;
}

static struct pattern_axis root_axis(const claim_array_spec *spec, unsigned dim, ptrdiff_t extent)
{
    struct pattern_axis axis = {.extent = extent, .root_extent = extent, .scale = 1};
    axis.split = dim < spec->dims ? spec->split[dim] : CLAIM_WHOLE;
    bool any_split = false;
    for (unsigned other = 0; other < spec->dims; other++)
        any_split |= spec->split[other] != CLAIM_WHOLE;
    if (dim == 0 && !any_split)
        axis.split = CLAIM_BLOCK;
    if (axis.split == CLAIM_BLOCK)
        axis.last = larger(0, extent - 1);
    if (axis.split == CLAIM_CYCLIC)
        axis.cycle = larger(1, capped(spec->cycle[dim], extent));
    return axis;
}

size_t spec_element_size(const claim_array_spec *spec)
{
    return spec->type == CLAIM_RECORD ? spec->record_size : element_size(spec->type);
}

static claim_status check_elements(const claim_array_spec *spec)
{
    if (spec->dims < 1 || spec->dims > DIMS)
        return FAIL(CLAIM_INVALID, "an array has 1 to %d dimensions, not %u", DIMS, spec->dims);
    size_t bytes = spec_element_size(spec);
    if (bytes == 0 && spec->type == CLAIM_RECORD)
        return FAIL(CLAIM_INVALID, "an array of records needs a record_size");
    if (bytes == 0)
        return FAIL(CLAIM_INVALID, "%d is not a claim_type", (int)spec->type);
    if (spec->record_size != 0 && spec->record_size != bytes)
        return FAIL(CLAIM_INVALID, "record_size is %zu, but elements of this type have %zu bytes",
                    spec->record_size, bytes);
    for (unsigned dim = 0; dim < spec->dims; dim++) {
        const size_t stored = spec->shape[dim] + 2 * spec->halo[dim];
        if (spec->shape[dim] > MOST_BYTES || spec->halo[dim] > MOST_BYTES ||
            __builtin_mul_overflow(bytes, stored == 0 ? 1 : stored, &bytes) || bytes > MOST_BYTES)
            return FAIL(CLAIM_NO_MEMORY, "an array can have at most 64 TiB, halos included");
    }
    return CLAIM_OK;
}

static claim_status check_dimension(const claim_array_spec *spec, unsigned dim,
                                    const struct pattern_axis *axis)
{
    if (dim >= spec->dims) {
        if (spec->shape[dim] > 1 || spec->split[dim] != CLAIM_WHOLE || spec->halo[dim] != 0)
            return FAIL(CLAIM_INVALID, "the spec describes dimension %u, but its dims is %u", dim,
                        spec->dims);
        return CLAIM_OK;
    }
    if ((unsigned)spec->split[dim] > CLAIM_REPLICATED)
        return FAIL(CLAIM_INVALID, "%d is not a claim_split", (int)spec->split[dim]);
    if (spec->split[dim] != CLAIM_WHOLE && spec->split[dim] != axis->split)
        return FAIL(CLAIM_INVALID, "dimension %u is not split like the array it is aligned with",
                    dim);
    if (axis->split != CLAIM_CYCLIC && spec->cycle[dim] != 0)
        return FAIL(CLAIM_INVALID, "dimension %u has a cycle, but is not CLAIM_CYCLIC", dim);
    if (axis->split == CLAIM_CYCLIC && spec->halo[dim] != 0)
        return FAIL(CLAIM_INVALID, "dimension %u is cyclic, so it cannot have a halo", dim);
    if (axis->split == CLAIM_CYCLIC && spec->align.scale[dim] > 1)
        return FAIL(CLAIM_INVALID, "dimension %u is cyclic, so it can be aligned only at scale 1",
                    dim);
    return CLAIM_OK;
}

claim_status pattern_from_spec(const claim_array_spec *spec, const struct array_pattern *parent,
                               struct array_pattern *out)
{
    claim_status status = check_elements(spec);
    for (unsigned dim = 0; dim < DIMS && status == CLAIM_OK; dim++) {
        const ptrdiff_t extent = dim < spec->dims ? (ptrdiff_t)spec->shape[dim] : 1;
        const size_t scale = spec->align.scale[dim] == 0 ? 1 : spec->align.scale[dim];
        struct pattern_axis *axis = &out->axes[dim];
        *axis = parent == NULL
                    ? root_axis(spec, dim, extent)
                    : axis_aligned(&parent->axes[dim], extent, scale, spec->align.offset[dim]);
        axis->halo = (ptrdiff_t)spec->halo[dim];
        axis->periodic = spec->periodic[dim];
        status = check_dimension(spec, dim, axis);
    }
    out->max_places = spec->max_places;
    if (parent != NULL && parent->max_places != 0 &&
        (out->max_places == 0 || parent->max_places < out->max_places))
        out->max_places = parent->max_places;
    return status;
}

struct array_pattern pattern_of_window(const struct array_pattern *pattern,
                                       const struct array_window *window)
{
    struct array_pattern narrowed = {.max_places = pattern->max_places};
    for (unsigned dim = 0; dim < DIMS; dim++)
        narrowed.axes[dim] =
            axis_aligned(&pattern->axes[dim], window->shape[dim], 1, (size_t)window->first[dim]);
    return narrowed;
}

int pattern_compare_roots(const struct array_pattern *a, const struct array_pattern *b)
{
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const struct pattern_axis *x = &a->axes[dim], *y = &b->axes[dim];
        if (x->split != y->split)
            return x->split < y->split ? -1 : 1;
        if (x->split != CLAIM_WHOLE && x->root_extent != y->root_extent)
            return x->root_extent < y->root_extent ? -1 : 1;
        if (x->cycle != y->cycle)
            return x->cycle < y->cycle ? -1 : 1;
    }
    return 0;
}

bool pattern_matches(const struct array_pattern *a, const struct array_pattern *b)
{
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const struct pattern_axis *x = &a->axes[dim], *y = &b->axes[dim];
        if (x->split != CLAIM_WHOLE && (x->extent != y->extent || x->scale != y->scale ||
                                        x->offset != y->offset || x->last != y->last))
            return false;
    }
    return a->max_places == b->max_places && pattern_compare_roots(a, b) == 0;
}

bool pattern_splits_only_rows(const struct array_pattern *pattern)
{
    for (unsigned dim = 1; dim < DIMS; dim++)
        if (pattern->axes[dim].split != CLAIM_WHOLE)
            return false;
    return true;
}

bool pattern_has_halo(const struct array_pattern *pattern)
{
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (pattern->axes[dim].halo != 0)
            return true;
    return false;
}

bool pattern_has_replicas(const struct array_pattern *pattern)
{
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (pattern->axes[dim].split == CLAIM_REPLICATED)
            return true;
    return false;
}

struct array_window pattern_window(const struct array_pattern *pattern)
{
    struct array_window window = {0};
    for (unsigned dim = 0; dim < DIMS; dim++)
        window.shape[dim] = pattern->axes[dim].extent;
    return window;
}

size_t window_size(const struct array_window *window)
{
    size_t size = 1;
    for (unsigned dim = 0; dim < DIMS; dim++)
        size *= (size_t)window->shape[dim];
    return size;
}
