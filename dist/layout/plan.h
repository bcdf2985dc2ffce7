/* Plans: the boxes that bring a part what it needs. Each list is a pure function of the layouts,
 * so any process can work it out. It is handed over box by box, and needs no memory. */
#pragma once

#include "dist/layout/layout.h"

/* Cells that go from one part to another, by their local indices along each axis of the source. */
struct plan_box {
    unsigned from; /* the index of the part that sends */
    struct span_segment along[DIMS];
};

typedef void box_fn(const struct plan_box *box, void *arg);

/* As `near`: list the boxes of all replicas, which is what a write needs. */
#define EVERY_REPLICA ((claim_place){UINT64_MAX})

/* The boxes that fetch the indices `wanted` from a layout. A replica is read at `near` if it can.
 */
void plan_fetch(const struct array_layout *from, const struct index_span wanted[DIMS],
                claim_place near, box_fn *fn, void *arg);

/* The boxes that fill a part of `after`, frame included, from `before`. */
void plan_move(const struct array_layout *before, const struct array_layout *after,
               unsigned part_index, box_fn *fn, void *arg);

/* The boxes that fill the halo of a part. */
void plan_halo(const struct array_layout *layout, unsigned part_index, box_fn *fn, void *arg);

/* How the windows of a copy correspond. Axis d of the source runs along axis to_dim[d] of the
 * target, and the two have the same extent, or the source has extent 1 and the target is repeated.
 */
struct window_mapping {
    struct array_window to, from;
    unsigned to_dim[DIMS];
};

/* The boxes that fill what a part of `to` has of its window. */
void plan_copy(const struct array_layout *from, const struct array_layout *to, unsigned part_index,
               const struct window_mapping *mapping, box_fn *fn, void *arg);

size_t box_size(const struct plan_box *box);
