#include "dist/storage/view.h"

#include "base/error.h"
#include "dist/layout/sized.h"

enum view_fault { NO_FAULT, NO_ARRAY, NO_SUCH_DIMENSION, OUT_OF_RANGE, NO_BOX };

static claim_status report(unsigned fault)
{
    if (fault == NO_ARRAY)
        return FAIL(CLAIM_INVALID, "the array has been destroyed, or was never made");
    if (fault == NO_SUCH_DIMENSION)
        return FAIL(CLAIM_INVALID, "the view was cut along a dimension that its array lacks");
    if (fault == NO_BOX)
        return FAIL(CLAIM_INVALID, "the view was made from a box with no corner or no shape");
    return FAIL(CLAIM_INVALID, "the view reaches outside what it was cut from");
}

static claim_view faulty(claim_view view, enum view_fault fault)
{
    (void)report(fault);
    return (claim_view){.array = view.array, .dims = view.dims, .fault = fault};
}

claim_view claim_view_of(claim_array array)
{
    claim_view view = {.array = array};
    struct array_pin pin;
    if (pins_take(1, &array, &pin) != CLAIM_OK)
        return faulty(view, NO_ARRAY);
    view.dims = pin.array->facts.dims;
    for (unsigned dim = 0; dim < DIMS; dim++)
        view.shape[dim] = (size_t)pin.array->now.layout->pattern.axes[dim].extent;
    pins_drop(1, &pin);
    return view;
}

claim_view claim_view_slice(claim_view view, unsigned dim, size_t begin, size_t end)
{
    if (view.fault != NO_FAULT)
        return view;
    if (dim >= view.dims || dim >= DIMS)
        return faulty(view, NO_SUCH_DIMENSION);
    if (begin > end || end > view.shape[dim])
        return faulty(view, OUT_OF_RANGE);
    view.first[dim] += begin;
    view.shape[dim] = end - begin;
    return view;
}

claim_view claim_view_row(claim_view view, size_t row)
{
    return claim_view_slice(view, 0, row, row + 1);
}

claim_view claim_view_column(claim_view view, size_t column)
{
    return claim_view_slice(view, 1, column, column + 1);
}

claim_view claim_view_box(claim_view view, const size_t *first, const size_t *shape)
{
    if (first == NULL || shape == NULL)
        return faulty(view, NO_BOX);
    for (unsigned dim = 0; dim < view.dims && view.fault == NO_FAULT; dim++)
        view = claim_view_slice(view, dim, first[dim], first[dim] + shape[dim]);
    return view;
}

claim_status claim_view_check(claim_view view)
{
    return view.fault == NO_FAULT ? CLAIM_OK : report(view.fault);
}

size_t claim_view_size(claim_view view)
{
    return view.shape[0] * view.shape[1] * view.shape[2] * view.shape[3];
}

/* A view's fields are public, so they may hold anything. */
static claim_status window_of(const claim_view *view, const struct array *array,
                              struct array_window *out)
{
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const size_t extent = (size_t)array->now.layout->pattern.axes[dim].extent;
        if (view->first[dim] > extent || view->shape[dim] > extent - view->first[dim])
            return report(OUT_OF_RANGE);
        out->first[dim] = (ptrdiff_t)view->first[dim];
        out->shape[dim] = (ptrdiff_t)view->shape[dim];
    }
    return CLAIM_OK;
}

claim_status views_pin(size_t count, const claim_view *views, struct array_pin *pins,
                       struct array_window *windows)
{
    claim_array arrays[CLAIM_MAX_LOOP_ARRAYS] = {0};
    for (size_t i = 0; i < count; i++) {
        if (views[i].fault != NO_FAULT)
            return report(views[i].fault);
        arrays[i] = views[i].array;
    }
    claim_status status = pins_take(count, arrays, pins);
    if (status != CLAIM_OK)
        return status;
    for (size_t i = 0; i < count && status == CLAIM_OK; i++)
        status = window_of(&views[i], pins[i].array, &windows[i]);
    if (status != CLAIM_OK)
        pins_drop(count, pins);
    return status;
}

/* Compares patterns and not the present blocks, so that a mismatch is also refused on one place. */
static claim_status check_match(const struct array_pin *pins, const struct array_window *windows,
                                size_t other, bool whole_too)
{
    if (pins[other].array->facts.claim.id != pins[0].array->facts.claim.id)
        return FAIL(CLAIM_INVALID, "operands 0 and %zu belong to different claims", other);
    for (unsigned dim = 0; dim < DIMS; dim++)
        if (windows[0].shape[dim] != windows[other].shape[dim] &&
            (whole_too || pins[0].array->now.layout->pattern.axes[dim].split != CLAIM_WHOLE))
            return FAIL(CLAIM_INVALID,
                        "operands 0 and %zu differ in shape: %td and %td along dimension %u", other,
                        windows[0].shape[dim], windows[other].shape[dim], dim);
    const struct array_pattern a =
        pattern_of_window(&pins[0].array->now.layout->pattern, &windows[0]);
    const struct array_pattern b =
        pattern_of_window(&pins[other].array->now.layout->pattern, &windows[other]);
    if (!pattern_matches(&a, &b))
        return FAIL(CLAIM_INVALID,
                    "operands 0 and %zu are not distributed alike; align, copy or broadcast one",
                    other);
    return CLAIM_OK;
}

claim_status views_pin_matching(size_t count, const claim_view *views, bool whole_too,
                                struct array_pin *pins, struct array_window *windows)
{
    for (size_t i = 0; i < count; i++)
        pins_yield_to_move(views[i].array);
    claim_status status = views_pin(count, views, pins, windows);
    if (status != CLAIM_OK)
        return status;
    for (size_t i = 1; i < count && status == CLAIM_OK; i++)
        status = check_match(pins, windows, i, whole_too);
    if (status != CLAIM_OK) {
        pins_drop(count, pins);
        return status;
    }
    for (size_t i = 0; i < count; i++)
        pin_prolong(&pins[i], FOR_LOOP);
    return CLAIM_OK;
}

static struct index_span span_in_window(const struct index_span *span,
                                        const struct array_window *window, unsigned dim)
{
    return span_clip(span, window->first[dim], window->first[dim] + window->shape[dim]);
}

claim_part view_part(const struct array *array, unsigned part_index,
                     const struct array_window *window)
{
    claim_part part = {.element_size = array->facts.element_size};
    if (part_index == NO_PART)
        return part;
    const struct array_part *own = &array->now.parts[part_index];
    ptrdiff_t offset = 0;
    part.size = 1;
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const struct index_span span = span_in_window(&own->block.spans[dim], window, dim);
        part.count[dim] = (size_t)span_count(&span);
        part.first[dim] = (size_t)(span.first - window->first[dim]);
        part.stride[dim] = own->block.stride[dim];
        if (span.period != 0) {
            part.cycle[dim].length = (size_t)span.length;
            part.cycle[dim].gap = (size_t)(span.period - span.length);
            part.cycle[dim].phase = (size_t)((span.first + span.phase) % span.period);
        }
        part.size *= part.count[dim];
        offset += span.local * part.stride[dim];
    }
    if (part.size == 0)
        return (claim_part){.element_size = array->facts.element_size};
    part.data = own->storage.origin + offset * (ptrdiff_t)array->facts.element_size;
    return part;
}

static claim_view_info inspect_at(const struct array_layout *layout, claim_place place,
                                  const struct array_window *window)
{
    const unsigned part_index = layout_part_of(layout, place);
    if (part_index == NO_PART)
        return (claim_view_info){.presence = CLAIM_EMPTY};
    const struct index_block block = layout_block(layout, part_index);
    claim_view_info info = {0};
    size_t elements = 1;
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const struct index_span span = span_in_window(&block.spans[dim], window, dim);
        elements *= info.count[dim] = (size_t)span_count(&span);
    }
    info.presence = elements == window_size(window) ? CLAIM_LOCAL : CLAIM_DISTRIBUTED;
    return elements > 0 ? info : (claim_view_info){.presence = CLAIM_EMPTY};
}

claim_status claim_view_inspect_sized(claim_view view, claim_place place, claim_view_info *out,
                                      size_t size)
{
    struct array_pin pin;
    struct array_window window;
    if (out == NULL || size < VIEW_INFO_SIZE_0_2)
        return FAIL(CLAIM_INVALID, "inspecting a view needs a place for the result");
    const claim_status status = views_pin(1, &view, &pin, &window);
    if (status != CLAIM_OK)
        return status;
    const claim_view_info info = inspect_at(pin.array->now.layout, place, &window);
    pins_drop(1, &pin);
    sized_write(out, size, &info, sizeof info);
    return CLAIM_OK;
}

#undef claim_view_inspect
claim_status claim_view_inspect(claim_view view, claim_place place, claim_view_info *out)
{
    return claim_view_inspect_sized(view, place, out, VIEW_INFO_SIZE_0_2);
}
