/* The machine as cores and tiles, real or simulated. */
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
    unsigned offline_count; /* of the cores, the last; see machine_add_offline() */
    struct machine_core *cores;
    struct machine_tile *tiles;
    struct machine_node *nodes;
    unsigned *distances; /* node_count x node_count; smaller is nearer */
    char *source; /* CLAIMS_TOPOLOGY as it works from any folder; NULL for the real machine */
};

/* `topology` and `tiling` are values of CLAIMS_TOPOLOGY and CLAIMS_TILE; NULL is the default. */
claim_status machine_load(const char *topology, const char *tiling, struct machine **out);
void machine_free(struct machine *machine);

/* The machine that the environment names. Loaded by the first call that succeeds, then kept. */
claim_status machine_of_process(const struct machine **out);

/* For a manager: add CPUs of one core, some of them offline. They join the core that has one of
 * them, or else become a last one, which no tile lists. */
claim_status machine_add_offline(struct machine *machine, hwloc_const_cpuset_t siblings);

/* The CPUs of all cores have numbers below this. */
unsigned machine_cpu_bound(const struct machine *machine);

/* Equal for simulated machines with the same cores, nodes, memory and kinds, whatever their tiling.
 * The real machine has one of its own, whichever CPUs are online. */
uint64_t machine_fingerprint(const struct machine *machine);
