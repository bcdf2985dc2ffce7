/* The cores, tiles and NUMA nodes of a machine. */
#pragma once

#include <claims/constraint.h>
#include <hwloc.h>

/* CPU numbers lie below this: twice what Linux supports. */
enum { MACHINE_MAX_CPUS = 16384 };

struct machine_core {
    hwloc_const_cpuset_t cpus; /* with its SMT siblings */
    unsigned tile;
    unsigned node;   /* the nearest NUMA node, as an index into machine.nodes */
    claim_kind kind; /* CLAIM_ANY_KIND where all cores are alike */
};

struct machine_tile {
    const unsigned *cores; /* rising, never empty */
    unsigned core_count;
    unsigned node; /* of its first core */
};

struct machine_node {
    unsigned os_index;
    uint64_t memory;
};

/* Never changes once loaded. Cores are numbered over all CPUs that were online then, whatever the
 * cpuset. */
struct machine {
    hwloc_topology_t topology; /* NULL in machine_of_process() */
    hwloc_cpuset_t cpus;       /* those that are online */
    hwloc_cpuset_t allowed;    /* those that the cpuset allowed when it was loaded or recorded */
    bool simulated;
    unsigned core_count, tile_count, node_count;
    unsigned offline_count; /* these come last among the cores; see machine_add_offline() */
    struct machine_core *cores;
    struct machine_tile *tiles;
    struct machine_node *nodes;
    unsigned *distances; /* node_count x node_count; smaller is nearer */
    char *source; /* CLAIMS_TOPOLOGY as it works from any folder; NULL for the real machine */
};
