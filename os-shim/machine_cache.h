/* A machine, kept in a file of this user for its next process. hwloc makes some 70 system calls for
 * each real CPU, and the time for a synthetic machine grows with the square of its size. Nothing
 * here can fail a caller, who can always ask hwloc. */
#pragma once

#include "os-shim/machine_layout.h"

/* A hash of all that the machine depends on: `tiling`, and the `synthetic` description. For the
 * real machine that is NULL, and the boot id, the online CPUs and nodes and the size of memory
 * count instead. 0 if those cannot be read. */
uint64_t machine_cache_key(const char *synthetic, const char *tiling);

/* Fills in an empty machine, except for its topology and source. After a failure, free it. */
bool machine_cache_read(const char *folder, uint64_t key, struct machine *machine);
void machine_cache_write(const char *folder, uint64_t key, const struct machine *machine);
