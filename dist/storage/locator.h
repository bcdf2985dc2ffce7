/* Finding the part and the offset of row-major positions, many at a time. */
#pragma once

#include "dist/storage/array.h"

struct element_address {
    unsigned part_index;
    ptrdiff_t offset; /* in elements, from local index 0 */
};

/* Valid while the array is pinned. */
struct locator {
    const struct array *array;
    size_t size;
    size_t row_size; /* if the parts are ranges of positions, stored with no gaps; otherwise 0 */
    unsigned near[DIMS]; /* the coordinates of the replica to use */
};

/* It finds the replica that is nearest to `near`, or else the first. */
struct locator locator_for(const struct array *array, claim_place near);

struct element_address locator_find_anywhere(const struct locator *locator, size_t position);

/* The position is below `size`. The search has no branch that depends on it. */
static inline struct element_address locator_find(const struct locator *locator, size_t position)
{
    if (locator->row_size == 0)
        return locator_find_anywhere(locator, position);
    const struct array_layout *layout = locator->array->now.layout;
    unsigned low = 0;
    for (unsigned count = layout->count; count > 1; count -= count / 2) {
        const size_t start = (size_t)layout->parts[low + count / 2].start[0] * locator->row_size;
        low += start <= position ? count / 2 : 0;
    }
    const size_t start = (size_t)layout->parts[low].start[0] * locator->row_size;
    return (struct element_address){low, (ptrdiff_t)(position - start)};
}
