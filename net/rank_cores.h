/* Which cores of its host a rank may use. */
#pragma once

#include "os-shim/machine.h"

struct rank_extent {
    uint64_t machine, mask; /* hashes: ranks with both equal divide the cores */
    unsigned cores, tiles;  /* in the mask */
    unsigned machine_cores;
};

claim_status rank_cores_count(struct rank_extent *out);

/* Narrow this process to part `index` of `count`: whole tiles if there are enough, else cores. */
claim_status rank_cores_divide(const struct rank_extent *extent, unsigned index, unsigned count);
