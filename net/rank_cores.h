/* Which cores of its host a rank may use. */
#pragma once

#include "os-shim/machine.h"

struct rank_extent {
    uint64_t machine, mask; /* hashes: ranks with both equal divide the cores */
    unsigned cores, tiles;  /* in the mask */
    unsigned machine_cores;
};

claim_status share_survey(struct rank_extent *out);

/* Narrow this process to part `index` of `count`: whole tiles if there are enough, else cores. */
claim_status share_take(const struct rank_extent *extent, unsigned index, unsigned count);

/* Confine the calling thread to this process's cores, if the machine is real and it can be done. */
void share_keep_to(void);
