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
    const struct array_layout *layout;
    unsigned parts;
    size_t size;
    size_t row_size; /* if the parts are ranges of positions, stored with no gaps; otherwise 0 */
    unsigned near[DIMS]; /* the coordinates of the replica to use */
};

/* It finds the replica that is nearest to `near`, or else the first. */
struct locator locator_for(const struct array *array, claim_place near);

struct position_range {
    size_t start, length;
};

/* The positions of a part, whose offsets count from their start. Empty if there is no `row_size`.
 */
struct position_range locator_range(const struct locator *locator, unsigned part_index);

struct element_address locator_find_anywhere(const struct locator *locator, size_t position);

/* Which of the `blocks` along `dim` has a position, where an index counts as `scale` positions, and
 * how far into it. No branch depends on the position. */
static inline struct element_address locator_search(const struct array_layout *layout, unsigned dim,
                                                    size_t blocks, size_t scale, size_t position)
{
    size_t low = 0, start = 0;
    for (size_t count = blocks; count > 1; count -= count / 2) {
        const size_t middle = (size_t)layout->parts[low + count / 2].start[dim] * scale;
        const size_t is_above = -(size_t)(middle <= position);
        low += count / 2 & is_above;
        start += (middle - start) & is_above;
    }
    return (struct element_address){(unsigned)low, (ptrdiff_t)(position - start)};
}

/* The position is below `size`. */
static inline struct element_address locator_find(const struct locator *locator, size_t position)
{
    return locator->row_size == 0
               ? locator_find_anywhere(locator, position)
               : locator_search(locator->layout, 0, locator->parts, locator->row_size, position);
}
