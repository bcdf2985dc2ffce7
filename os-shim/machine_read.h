/* What an hwloc topology says of a machine's nodes, cores and kinds. */
#pragma once

#include "os-shim/machine_layout.h"

/* Fills in a machine that has only its topology, but for the tiles. */
claim_status machine_read(struct machine *machine);
