/* Placements: a layout with the memory of its parts. An array has one, and a second during a move.
 */
#pragma once

#include "dist/storage.h"
#include "dist/strided.h"

struct halo_copy {
    unsigned from; /* a seat */
    struct strided copy;
};

/* The state of one place. It has no pointer to that of another. */
struct part {
    struct block block;
    struct storage storage;
    struct halo_copy *halo;
    size_t halo_count;
};

/* All zeroes is no placement. */
struct placement {
    struct layout *layout;
    struct part *parts; /* by seat */
};

/* The parts are zeroed, but for what they can inherit in place from `old`, which may be NULL. */
claim_status placement_create(const struct pattern *pattern, const struct roll *roll,
                              size_t element_size, size_t stagger, const struct placement *old,
                              struct placement *out);

/* Free what is not shared with `heir`, which may be NULL. */
void placement_free(struct placement *placement, const struct placement *heir);
