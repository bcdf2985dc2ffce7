/* Where each cell of a grid lies in a file.
 *
 * Planes along the subgrids' faces cut the grid into bricks, each of which lies in one subgrid.
 * A layout holds no pointers, so it can be copied to another host. */
#pragma once

#include "../base/box.h"
#include "../base/fault.h"

struct subgrid {
    uint32_t first[3], count[3];
    uint64_t offset; /* of its values */
};

/* In a PFB, so many bytes come before the values of each subgrid. */
enum { SUBGRID_HEADER = 36 };

/* Followed by the cuts of each axis, and by the subgrid of each brick. */
struct file_layout {
    size_t size; /* bytes, with all that follows */
    size_t bricks[3];
    size_t subgrid_count;
    struct subgrid subgrids[];
};

/* The subgrids lie inside `shape`, and later ones win. Returns NULL unless they cover it. */
struct file_layout *layout_from_subgrids(const size_t shape[3], const struct subgrid *subgrids,
                                         size_t count, struct pfb_fault *fault);

/* bricks[axis] + 1 rising indices, from 0 to the extent. */
const uint32_t *layout_cuts(const struct file_layout *layout, unsigned axis);

/* The brick along `axis` that holds `index`. */
size_t layout_brick(const struct file_layout *layout, unsigned axis, size_t index);

const struct subgrid *layout_owner(const struct file_layout *layout, const size_t brick[3]);
