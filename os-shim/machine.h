/* Loading a machine, real or simulated. */
#pragma once

#include "os-shim/machine_layout.h"

/* `topology` and `tiling` are values of CLAIMS_TOPOLOGY and CLAIMS_TILE; NULL is the default. */
claim_status machine_load(const char *topology, const char *tiling, struct machine **out);
void machine_free(struct machine *machine);

/* The machine that the environment names. Loaded by the first call that succeeds, then kept. */
claim_status machine_of_process(const struct machine **out);

/* For a manager: add the CPUs of one core, of which some are offline. If a known core has one of
 * them, they join it. Otherwise they become a new last core, which no tile lists. */
claim_status machine_add_offline(struct machine *machine, hwloc_const_cpuset_t siblings);

/* The CPUs of all cores have numbers below this. */
unsigned machine_cpu_bound(const struct machine *machine);

/* Equal for simulated machines with the same cores, nodes, memory and kinds, whatever their tiling.
 * The real machine always has the same value, whichever CPUs are online. */
uint64_t machine_fingerprint(const struct machine *machine);
