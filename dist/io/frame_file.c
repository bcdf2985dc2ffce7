#include "dist/io/frame_file.h"

#include "base/error.h"
#include "dist/io/checksum.h"
#include "dist/io/file_range.h"
#include "dist/io/npy_header.h"
#include "dist/storage/access.h"
#include "dist/storage/pin.h"

#include <stdio.h>
#include <stdlib.h>

enum { SIDES = 2 * DIMS };

bool frame_suffix(claim_array array, char out[FRAME_SUFFIX_CAPACITY])
{
    struct array_pin pin;
    if (pins_take(1, &array, &pin) != CLAIM_OK)
        return false;
    const struct array_pattern *pattern = &pin.array->now.layout->pattern;
    const struct array_window all = pattern_window(pattern);
    bool has_width = false;
    size_t length = (size_t)snprintf(out, FRAME_SUFFIX_CAPACITY, ".frame");
    for (unsigned dim = 0; dim < pin.array->facts.dims; dim++) {
        const ptrdiff_t width = axis_frame(&pattern->axes[dim]);
        length += (size_t)snprintf(out + length, FRAME_SUFFIX_CAPACITY - length, "-%td", width);
        has_width |= width > 0;
    }
    pins_drop(1, &pin);
    return has_width && window_size(&all) > 0;
}

/* Two sides for each dimension. A corner belongs to the first dimension that it is outside of. */
static struct array_window side_of(const struct array_pattern *pattern, unsigned side)
{
    struct array_window window = pattern_window(pattern);
    const unsigned across = side / 2;
    window.shape[across] = axis_frame(&pattern->axes[across]);
    window.first[across] = side % 2 == 0 ? -window.shape[across] : pattern->axes[across].extent;
    for (unsigned dim = across + 1; dim < DIMS; dim++) {
        window.first[dim] -= axis_frame(&pattern->axes[dim]);
        window.shape[dim] += 2 * axis_frame(&pattern->axes[dim]);
    }
    return window;
}

struct frame_copy {
    const struct array *array;
    int file;
    bool writes;
    size_t offset; /* of what comes next */
    uint64_t checksum;
};

static claim_status copy_bytes(struct frame_copy *copy, void *bytes, size_t size)
{
    const claim_status status = copy->writes ? write_at(copy->file, bytes, size, copy->offset)
                                             : read_at(copy->file, bytes, size, copy->offset);
    if (status == CLAIM_OK)
        copy->checksum += checksum_of(bytes, size, copy->offset);
    copy->offset += size;
    return status;
}

static claim_status copy_side(struct frame_copy *copy, const struct array_window *side)
{
    const size_t size = window_size(side) * copy->array->facts.element_size;
    if (size == 0)
        return CLAIM_OK;
    void *cells = malloc(size);
    if (cells == NULL)
        return FAIL_NO_MEMORY("its boundary values");
    claim_status status = copy->writes ? access_get_window(copy->array, side, cells) : CLAIM_OK;
    if (status == CLAIM_OK)
        status = copy_bytes(copy, cells, size);
    if (status == CLAIM_OK && !copy->writes)
        status = access_put_window(copy->array, side, cells);
    free(cells);
    return status;
}

static claim_status copy_sides(struct frame_copy *copy)
{
    const struct array_facts *facts = &copy->array->facts;
    claim_array_info cells = {.spec = {.type = facts->type, .dims = 1},
                              .element_size = facts->element_size};
    struct array_window sides[SIDES];
    for (unsigned side = 0; side < SIDES; side++) {
        sides[side] = side_of(&copy->array->now.layout->pattern, side);
        cells.spec.shape[0] += window_size(&sides[side]);
    }
    char header[NPY_HEADER_WRITTEN];
    claim_status status = copy_bytes(copy, header, npy_format(&cells, header));
    for (unsigned side = 0; side < SIDES && status == CLAIM_OK; side++)
        status = copy_side(copy, &sides[side]);
    return status;
}

static claim_status copy_frame(claim_array array, const char *path, bool writes, uint64_t *checksum)
{
    struct frame_copy copy = {.writes = writes};
    claim_status status = open_for_copy(path, writes, &copy.file);
    if (status != CLAIM_OK)
        return status;
    struct array_pin pin;
    status = pins_take(1, &array, &pin);
    if (status == CLAIM_OK) {
        copy.array = pin.array;
        status = copy_sides(&copy);
        pins_drop(1, &pin);
    }
    *checksum = copy.checksum;
    return close_after_copy(copy.file, writes, status);
}

claim_status frame_write(claim_array array, const char *path, uint64_t *checksum)
{
    return copy_frame(array, path, true, checksum);
}

claim_status frame_read(claim_array array, const char *path, uint64_t *checksum)
{
    return copy_frame(array, path, false, checksum);
}
