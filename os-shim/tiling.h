/* Grouping a machine's cores into tiles, as CLAIMS_TILE says. */
#pragma once

#include "os-shim/machine.h"

/* Sets the tiles of a machine whose cores and nodes are known. They are one allocation. */
claim_status tiling_apply(struct machine *machine, const char *text);
