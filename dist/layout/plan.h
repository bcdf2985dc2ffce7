/* Plans: the boxes that bring a part what it needs. Each list is a pure function of the layouts,
 * so any process can work it out. It is handed over box by box, and needs no memory. */
#pragma once

#include "dist/layout/layout.h"

/* Cells that go from one part to another, by their local indices along each axis of the source. */
struct box {
    unsigned from; /* the seat that sends */
    struct segment along[DIMS];
};

typedef void box_fn(const struct box *box, void *arg);

/* As `near`: list the boxes of all replicas, which is what a write needs. */
#define EVERY_REPLICA ((claim_place){UINT64_MAX})

/* The boxes that fetch the indices `wanted` from a layout. A replica is read at `near` if it can.
 */
void plan_fetch(const struct layout *from, const struct span wanted[DIMS], claim_place near,
                box_fn *fn, void *arg);

/* The boxes that fill a seat of `after`, frame included, from `before`. */
void plan_move(const struct layout *before, const struct layout *after, unsigned seat, box_fn *fn,
               void *arg);

/* The boxes that fill the halo of a seat. */
void plan_halo(const struct layout *layout, unsigned seat, box_fn *fn, void *arg);

/* How two windows meet. Axis d of the source runs along axis to_dim[d] of the target, and the two
 * have the same extent, or the source has extent 1 and the target is repeated. */
struct mapping {
    struct window to, from;
    unsigned to_dim[DIMS];
};

/* The boxes that fill what a seat of `to` holds of its window. */
void plan_copy(const struct layout *from, const struct layout *to, unsigned seat,
               const struct mapping *mapping, box_fn *fn, void *arg);

size_t box_size(const struct box *box);
