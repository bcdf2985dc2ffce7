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

/* Never changes once loaded. Cores are numbered over the whole machine, whatever the cpuset, so
 * a manager and its clients agree on them. */
struct machine {
    hwloc_topology_t topology; /* NULL in machine_of_process() */
    hwloc_cpuset_t cpus;       /* of all cores */
    hwloc_cpuset_t allowed;    /* those that the cpuset allowed when it was loaded or recorded */
    bool simulated;
    unsigned core_count, tile_count, node_count;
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

/* Equal for machines that number the same cores alike, whatever their tiling. Simulated ones must
 * also agree in nodes, memory and kinds, and never equal the real one. */
uint64_t machine_fingerprint(const struct machine *machine);
