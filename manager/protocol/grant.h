/* What a client says with a request beside its constraint, and what it is granted. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Both lists rise. Every core lies in one of the tiles. A tile has no core only in a background
 * claim, or if it had to be kept and the cpuset took its cores. */
struct grant {
    unsigned alternative;
    unsigned core_count, tile_count;
    const unsigned *cores, *tiles;
    unsigned home_tile; /* the first of kept_tiles; the manager's choice for a new lease */
};

#define NO_CORE UINT_MAX

struct lease_terms {
    const unsigned *kept_tiles; /* each keeps a core, even above the maximum; home comes first */
    unsigned kept_count;
    bool sticky;            /* kept_tiles is every tile, and the caller will always say so */
    unsigned favorite_core; /* the requester's, given up last; or NO_CORE */
};
