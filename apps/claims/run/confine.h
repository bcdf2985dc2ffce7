/* Keeping a command on some cores: its mask, and what MPI needs to respect that. */
#pragma once

#include "os-shim/machine.h"

/* Pin this thread, and so its children, to the cores that have `cpus`. MPI launchers among those
 * children then take the cores for the whole machine, while this process lives. */
claim_status confine(const struct machine *machine, hwloc_const_cpuset_t cpus, const char *command);

/* Set CLAIMS_CORES to the number of those cores. */
void confine_announce(const struct machine *machine, hwloc_const_cpuset_t cpus);
