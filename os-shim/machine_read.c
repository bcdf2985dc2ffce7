#include "os-shim/machine_read.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* As firmware states them. */
enum { LOCAL_DISTANCE = 10, REMOTE_DISTANCE = 20 };

/* On a chip with one kind of core, a few often clock a little higher. They are not another kind. */
static const double SAME_KIND_SPEED = 0.9;

static void read_distances(struct machine *machine)
{
    size_t count = machine->node_count;
    for (size_t from = 0; from < count; from++)
        for (size_t to = 0; to < count; to++)
            machine->distances[from * count + to] = from == to ? LOCAL_DISTANCE : REMOTE_DISTANCE;

    struct hwloc_distances_s *matrix;
    unsigned found = 1;
    if (hwloc_distances_get_by_type(machine->topology, HWLOC_OBJ_NUMANODE, &found, &matrix,
                                    HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) != 0 ||
        found == 0)
        return;
    for (size_t from = 0; from < matrix->nbobjs; from++) {
        unsigned *row = machine->distances + matrix->objs[from]->logical_index * count;
        for (size_t to = 0; to < matrix->nbobjs; to++)
            row[matrix->objs[to]->logical_index] =
                (unsigned)matrix->values[from * matrix->nbobjs + to];
    }
    hwloc_distances_release(machine->topology, matrix);
}

static claim_status read_nodes(struct machine *machine)
{
    unsigned count = hwloc_get_nbobjs_by_depth(machine->topology, HWLOC_TYPE_DEPTH_NUMANODE);
    machine->node_count = count;
    machine->nodes = calloc(count, sizeof *machine->nodes);
    machine->distances = calloc((size_t)count * count, sizeof *machine->distances);
    if (machine->nodes == NULL || machine->distances == NULL)
        return FAIL_NO_MEMORY("the machine's NUMA nodes");
    for (unsigned i = 0; i < count; i++) {
        hwloc_obj_t node = hwloc_get_obj_by_type(machine->topology, HWLOC_OBJ_NUMANODE, i);
        machine->nodes[i] =
            (struct machine_node){node->os_index, node->attr->numanode.local_memory};
    }
    read_distances(machine);
    return CLAIM_OK;
}

/* The first node attached above the core. If there is none, the first in the smallest part of the
 * machine that holds both the core and a node. */
static unsigned nearest_node(hwloc_topology_t topology, hwloc_obj_t core)
{
    for (hwloc_obj_t above = core; above != NULL; above = above->parent) {
        hwloc_obj_t memory = above->memory_first_child;
        while (memory != NULL && memory->type != HWLOC_OBJ_NUMANODE)
            memory = memory->memory_first_child;
        if (memory != NULL)
            return memory->logical_index;
    }
    for (hwloc_obj_t above = core; above != NULL; above = above->parent) {
        hwloc_obj_t node = hwloc_get_next_obj_covering_cpuset_by_type(topology, above->cpuset,
                                                                      HWLOC_OBJ_NUMANODE, NULL);
        if (node != NULL)
            return node->logical_index;
    }
    return 0;
}

/* Where the system reports no cores, each CPU is one. */
static claim_status read_cores(struct machine *machine)
{
    hwloc_topology_t topology = machine->topology;
    int depth = hwloc_get_type_depth(topology, HWLOC_OBJ_PU);
    machine->cores = calloc(hwloc_get_nbobjs_by_depth(topology, depth), sizeof *machine->cores);
    machine->cpus = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology));
    machine->allowed = hwloc_bitmap_dup(hwloc_topology_get_allowed_cpuset(topology));
    if (machine->cores == NULL || machine->cpus == NULL || machine->allowed == NULL)
        return FAIL_NO_MEMORY("the machine's cores");
    hwloc_obj_t previous = NULL;
    for (hwloc_obj_t cpu = hwloc_get_obj_by_depth(topology, depth, 0); cpu != NULL;
         cpu = cpu->next_cousin) {
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
        if (core == NULL)
            core = cpu;
        if (core == previous)
            continue;
        hwloc_cpuset_t cpus = hwloc_bitmap_dup(core->cpuset);
        if (cpus == NULL)
            return FAIL_NO_MEMORY("the machine's cores");
        machine->cores[machine->core_count++] =
            (struct machine_core){.cpus = cpus, .node = nearest_node(topology, core)};
        previous = core;
    }
    return CLAIM_OK;
}

/* Capacity or clock rate, whichever is known; else 0. */
static double kind_speed(hwloc_topology_t topology, unsigned kind)
{
    unsigned count = 0;
    struct hwloc_info_s *facts = NULL;
    hwloc_cpukinds_get_info(topology, kind, NULL, NULL, &count, &facts, 0);
    double capacity = 0, clock = 0;
    for (unsigned i = 0; i < count; i++) {
        if (strcmp(facts[i].name, "LinuxCapacity") == 0)
            capacity = (double)strtoul(facts[i].value, NULL, 10);
        if (strcmp(facts[i].name, "FrequencyMaxMHz") == 0)
            clock = (double)strtoul(facts[i].value, NULL, 10);
    }
    /* x86 kernels give every core the same capacity, so the product ranks both ways. */
    return capacity > 0 && clock > 0 ? capacity * clock : capacity + clock;
}

/* hwloc ranks kinds from the slowest up, or not at all. */
static void read_kinds(struct machine *machine)
{
    hwloc_topology_t topology = machine->topology;
    int fastest = hwloc_cpukinds_get_nr(topology, 0) - 1, rank = -1;
    if (fastest > 0)
        hwloc_cpukinds_get_info(topology, 0, NULL, &rank, NULL, NULL, 0);
    if (rank < 0)
        return;
    double fast = SAME_KIND_SPEED * kind_speed(topology, (unsigned)fastest);
    bool mixed = false;
    for (unsigned i = 0; i < machine->core_count; i++) {
        int kind = hwloc_cpukinds_get_by_cpuset(topology, machine->cores[i].cpus, 0);
        bool slow = kind >= 0 && kind < fastest &&
                    (fast == 0 || kind_speed(topology, (unsigned)kind) < fast);
        machine->cores[i].kind = slow ? CLAIM_EFFICIENCY : CLAIM_PERFORMANCE;
        mixed |= slow;
    }
    for (unsigned i = 0; !mixed && i < machine->core_count; i++)
        machine->cores[i].kind = CLAIM_ANY_KIND;
}

claim_status machine_read(struct machine *machine)
{
    claim_status status = read_nodes(machine);
    if (status == CLAIM_OK)
        status = read_cores(machine);
    if (status == CLAIM_OK)
        read_kinds(machine);
    return status;
}
