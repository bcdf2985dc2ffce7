/* A machine, kept in a file of this user for its next process. hwloc makes some 70 system calls for
 * each real CPU, and the time for a synthetic machine grows with the square of its size. Nothing
 * here can fail a caller, who can always ask hwloc. */
#pragma once

#include "os-shim/machine_layout.h"

/* Changes with all that the machine depends on: `tiling`, and either its `synthetic` description
 * or, if that is NULL, a boot and CPUs or memory that come or go. 0 if those cannot be read. */
uint64_t machine_cache_key(const char *synthetic, const char *tiling);

/* Fills in an empty machine, but for its topology and source. After a failure it is only fit to be
 * freed. */
bool machine_cache_read(const char *folder, uint64_t key, struct machine *machine);
void machine_cache_write(const char *folder, uint64_t key, const struct machine *machine);
