/* What a part swaps with each of its neighbours in a halo exchange. */
#pragma once

#include "dist/layout/strided.h"

/* Copies in a row, which form one stream. Both ends list them in the same order. */
struct halo_stream {
    struct strided *copies;
    size_t count, bytes;
};

/* A part is its own neighbour if its halo wraps around to itself; it then only sends. */
struct halo_neighbour {
    unsigned part_index;
    struct halo_stream sends, receives;
};

/* All zeroes has no neighbours. */
struct halo_plan {
    struct halo_neighbour *neighbours;
    unsigned count;
};

/* False if there is no memory. */
bool halo_plan_add(struct halo_plan *plan, unsigned neighbour, bool is_sent,
                   const struct strided *copy);
void halo_plan_free(struct halo_plan *plan);
