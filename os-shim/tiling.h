/* Grouping a machine's cores into tiles, as CLAIMS_TILE says. */
#pragma once

#include "os-shim/machine_layout.h"

/* Sets the tiles of a machine whose cores and nodes are known. They are one allocation. */
claim_status tiling_apply(struct machine *machine, const char *text);

/* The same, where the tile of each core and their number are known too. */
claim_status tiling_list_cores(struct machine *machine);
