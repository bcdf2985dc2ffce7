/* The real machine, kept in a file of this user for its next process. hwloc makes some 90 system
 * calls for each CPU to find it out, and the answer seldom changes. Nothing here can fail a caller,
 * who can always ask hwloc. */
#pragma once

#include "os-shim/machine.h"

/* Changes with all that the machine depends on: a boot, CPUs or memory that come or go, and
 * `tiling`, the value of CLAIMS_TILE. 0 if those cannot be read. */
uint64_t machine_cache_key(const char *tiling);

/* Fills in an empty machine, but for its topology. After a failure it is only fit to be freed. */
bool machine_cache_read(const char *folder, uint64_t key, struct machine *machine);
void machine_cache_write(const char *folder, uint64_t key, const struct machine *machine);
