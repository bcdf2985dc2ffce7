/* Loading an hwloc topology, and nothing but the one that was asked for. */
#pragma once

#include <claims/types.h>
#include <hwloc.h>

/* `description` is a synthetic string, the path of an XML file, or NULL for the real machine.
 * Includes the CPUs that the cpuset forbids. One call at a time. */
claim_status topology_load(const char *description, hwloc_topology_t *out);

bool topology_names_file(const char *description);
