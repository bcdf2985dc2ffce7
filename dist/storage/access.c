#include "dist/storage/access.h"

#include "base/error.h"
#include "dist/storage/locator.h"
#include "dist/storage/transfer.h"
#include "dist/storage/view.h"

#include <claims/place.h>
#include <string.h>

enum access_direction { GET, PUT };

/* A window of an array, and the buffer that holds it. */
struct buffer_access {
    const struct array *array;
    enum access_direction direction;
    bool column_major;
    char *buffer;
    struct array_window window;
    ptrdiff_t stride[DIMS]; /* of the buffer */
    claim_status status;
};

static unsigned nth_outermost(const struct buffer_access *access, unsigned n)
{
    return access->column_major ? DIMS - 1 - n : n;
}

static void access_box(const struct plan_box *box, void *arg)
{
    struct buffer_access *access = arg;
    if (access->status != CLAIM_OK)
        return;
    const struct array *array = access->array;
    const struct endpoint buffer = {.buffer = access->buffer},
                          part = endpoint_of_part(array, box->from);
    const struct strided fetch = strided_of_box(
        box, access->stride, array->now.parts[box->from].block.stride, array->facts.element_size);
    if (access->direction == GET) {
        access->status = transfer(&buffer, &part, &fetch, 0, fetch.bytes);
    } else {
        const struct strided reversed = strided_reversed(fetch);
        access->status = transfer(&part, &buffer, &reversed, 0, fetch.bytes);
    }
}

/* Where several places have elements in each cache line of the buffer, a window goes in slabs that
 * stay in the cache until every place has copied its elements. Returns how many indices of `dim` a
 * slab has. */
static ptrdiff_t slab_thickness(const struct buffer_access *access, unsigned dim)
{
    enum { LEAST_SLAB_BYTES = 256 << 10, BYTES_FOR_EACH_PLACE = 8 << 10, SHORT_RUN_BYTES = 256 };
    const struct array_layout *layout = access->array->now.layout;
    const ptrdiff_t size = (ptrdiff_t)access->array->facts.element_size;
    bool mixed = false;
    for (unsigned other = 0; other < access->array->facts.dims; other++) {
        const ptrdiff_t cycle = layout->grid[other] > 1 ? layout->pattern.axes[other].cycle : 0;
        mixed |= cycle > 0 && cycle * access->stride[other] * size < SHORT_RUN_BYTES;
    }
    if (!mixed || access->stride[dim] == 0 || !placement_is_local(&access->array->now))
        return access->window.shape[dim];
    const ptrdiff_t bytes = LEAST_SLAB_BYTES + (ptrdiff_t)layout->count * BYTES_FOR_EACH_PLACE;
    return bytes / (access->stride[dim] * size) + 1;
}

static void access_window(struct buffer_access *access)
{
    struct index_span wanted[DIMS];
    ptrdiff_t stride = 1;
    unsigned outer = 0;
    for (unsigned n = DIMS; n-- > 0;) {
        const unsigned dim = nth_outermost(access, n);
        const ptrdiff_t first = access->window.first[dim];
        wanted[dim] = span_range(first, first + access->window.shape[dim]);
        access->stride[dim] = stride;
        stride *= access->window.shape[dim];
        outer = access->window.shape[dim] > 1 ? dim : outer;
    }
    const struct index_span all = wanted[outer];
    const ptrdiff_t thickness = slab_thickness(access, outer);
    const claim_place near = access->direction == GET ? claim_here() : EVERY_REPLICA;
    for (ptrdiff_t first = all.first; first < all.end; first += thickness) {
        wanted[outer] = span_clip(&all, first, first + thickness);
        plan_fetch(access->array->now.layout, wanted, near, access_box, access);
    }
}

/* A single element is common, and needs no plan. */
static void access_element(struct buffer_access *access, size_t position)
{
    const struct array *array = access->array;
    const struct locator locator = locator_for(array, claim_here());
    const struct element_address address = locator_find(&locator, position);
    const ptrdiff_t offset = address.offset;
    const size_t size = array->facts.element_size;
    const struct endpoint part = endpoint_of_part(array, address.part_index);
    access->status = access->direction == GET
                         ? transfer_read(&part, offset * (ptrdiff_t)size, access->buffer, size)
                         : transfer_write(&part, offset * (ptrdiff_t)size, access->buffer, size);
}

/* Make the window the largest box that starts at `position` and has at most `count` elements. */
static void cut_window(struct buffer_access *access, size_t position, size_t count)
{
    bool whole_inside = true;
    for (unsigned n = DIMS; n-- > 0;) {
        const unsigned dim = nth_outermost(access, n);
        const size_t extent = (size_t)access->array->now.layout->pattern.axes[dim].extent;
        const size_t first = position % extent;
        const size_t shape = !whole_inside ? 1 : count < extent - first ? count : extent - first;
        access->window.first[dim] = (ptrdiff_t)first;
        access->window.shape[dim] = (ptrdiff_t)shape;
        whole_inside &= shape == extent;
        position /= extent;
        count /= extent;
    }
}

claim_status access_check_writable(const struct array *array)
{
    if (array->facts.is_snapshot)
        return FAIL(CLAIM_INVALID, "the result of a broadcast can only be read");
    return CLAIM_OK;
}

/* Also empties the rows that a get is to fill. */
static claim_status check_access(const struct buffer_access *access, size_t count)
{
    if (access->buffer == NULL && count > 0)
        return FAIL(CLAIM_INVALID, "the buffer for %zu elements is NULL", count);
    if (access->direction == GET && access->array->facts.item_size != 0 && count > 0)
        memset(access->buffer, 0, count * sizeof(claim_row));
    return access->direction == PUT ? access_check_writable(access->array) : CLAIM_OK;
}

static claim_status check_range(const struct array *array, size_t first, size_t count)
{
    const struct array_window all = pattern_window(&array->now.layout->pattern);
    const size_t size = window_size(&all);
    if (first > size || count > size - first)
        return FAIL(CLAIM_INVALID, "%zu elements from position %zu do not fit in an array of %zu",
                    count, first, size);
    return CLAIM_OK;
}

static void access_elements(struct buffer_access *access, size_t first, size_t count)
{
    const struct array *array = access->array;
    if (count == 1 && !access->column_major && array->facts.item_size == 0 &&
        (access->direction == GET || !pattern_has_replicas(&array->now.layout->pattern))) {
        access_element(access, first);
        return;
    }
    while (count > 0 && access->status == CLAIM_OK) {
        cut_window(access, first, count);
        access_window(access);
        const size_t done = window_size(&access->window);
        access->buffer += done * array->facts.element_size;
        first += done;
        count -= done;
    }
}

static claim_status access_range(claim_array array, size_t first, size_t count,
                                 struct buffer_access *access)
{
    struct array_pin pin;
    access->status = pins_take(1, &array, &pin);
    if (access->status != CLAIM_OK)
        return access->status;
    access->array = pin.array;
    access->status = check_range(pin.array, first, count);
    if (access->status == CLAIM_OK)
        access->status = check_access(access, count);
    if (access->status == CLAIM_OK)
        access_elements(access, first, count);
    pins_drop(1, &pin);
    return access->status;
}

claim_status claim_array_put(claim_array array, size_t first, size_t count, const void *from)
{
    return access_range(array, first, count,
                        &(struct buffer_access){.direction = PUT, .buffer = (char *)from});
}

claim_status claim_array_get(claim_array array, size_t first, size_t count, void *into)
{
    return access_range(array, first, count,
                        &(struct buffer_access){.direction = GET, .buffer = into});
}

claim_status access_put_column_major(claim_array array, size_t first, size_t count,
                                     const void *from)
{
    return access_range(
        array, first, count,
        &(struct buffer_access){.direction = PUT, .column_major = true, .buffer = (char *)from});
}

static claim_status access_pinned(const struct array *array, const struct array_window *window,
                                  enum access_direction direction, void *buffer)
{
    struct buffer_access access = {
        .array = array, .direction = direction, .buffer = buffer, .window = *window};
    access.status = check_access(&access, window_size(window));
    access_window(&access);
    return access.status;
}

claim_status access_get_window(const struct array *array, const struct array_window *window,
                               void *into)
{
    return access_pinned(array, window, GET, into);
}

claim_status access_put_window(const struct array *array, const struct array_window *window,
                               const void *from)
{
    return access_pinned(array, window, PUT, (void *)from);
}

static claim_status access_view(claim_view view, enum access_direction direction, void *buffer)
{
    struct array_pin pin;
    struct array_window window;
    claim_status status = views_pin(1, &view, &pin, &window);
    if (status != CLAIM_OK)
        return status;
    status = access_pinned(pin.array, &window, direction, buffer);
    pins_drop(1, &pin);
    return status;
}

claim_status claim_view_put(claim_view view, const void *from)
{
    return access_view(view, PUT, (void *)from);
}

claim_status claim_view_get(claim_view view, void *into)
{
    return access_view(view, GET, into);
}

claim_status claim_array_locate(claim_array array, size_t position, claim_place *out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "locating an element needs room for the result");
    *out = (claim_place){0};
    struct array_pin pin;
    claim_status status = pins_take(1, &array, &pin);
    if (status != CLAIM_OK)
        return status;
    status = check_range(pin.array, position, 1);
    if (status == CLAIM_OK) {
        const struct locator locator = locator_for(pin.array, (claim_place){0});
        const unsigned part_index = locator_find(&locator, position).part_index;
        *out = pin.array->now.layout->parts[part_index].place;
    }
    pins_drop(1, &pin);
    return status;
}

claim_place claim_array_owner(claim_array array, size_t position)
{
    claim_place owner;
    (void)claim_array_locate(array, position, &owner);
    return owner;
}
