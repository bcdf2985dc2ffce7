#include "net/rank_cores.h"

#include "base/error.h"
#include "base/hash.h"
#include "os-shim/affinity.h"
#include "os-shim/process_memory.h"

#include <stdlib.h>
#include <string.h>

static claim_status read_allowed(const struct machine **machine, hwloc_cpuset_t allowed)
{
    if (allowed == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    const claim_status status = machine_of_process(machine);
    return status != CLAIM_OK ? status : affinity_allowed(allowed);
}

static bool is_usable(const struct machine *machine, unsigned core, hwloc_const_cpuset_t allowed)
{
    return hwloc_bitmap_intersects(machine->cores[core].cpus, allowed);
}

claim_status rank_cores_count(struct rank_extent *out)
{
    const struct machine *machine = NULL;
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    const claim_status status = read_allowed(&machine, allowed);

    char *mask = NULL;
    if (status == CLAIM_OK && hwloc_bitmap_list_asprintf(&mask, allowed) >= 0) {
        const char *name = process_identity_of_self()->machine;
        *out = (struct rank_extent){
            .machine = hash_bytes(machine_fingerprint(machine), name, strlen(name)),
            .mask = hash_bytes(HASH_SEED, mask, strlen(mask)),
            .machine_cores = machine->core_count};
        for (unsigned tile = 0; tile < machine->tile_count; tile++) {
            const unsigned before = out->cores;
            for (unsigned i = 0; i < machine->tiles[tile].core_count; i++)
                out->cores += is_usable(machine, machine->tiles[tile].cores[i], allowed);
            out->tiles += out->cores > before;
        }
    }
    free(mask);
    hwloc_bitmap_free(allowed);
    return status;
}

/* With fewer units than parts, the parts overlap, and the manager decides between them. */
static bool is_in_part(unsigned unit, unsigned units, unsigned index, unsigned count)
{
    if (units < count)
        return unit == index % units;
    return (uint64_t)unit * count / units == index;
}

claim_status rank_cores_divide(const struct rank_extent *extent, unsigned index, unsigned count)
{
    if (count == 1)
        return CLAIM_OK;
    const struct machine *machine = NULL;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    claim_status status = read_allowed(&machine, cpus);
    const bool by_tiles = extent->tiles >= count;
    unsigned tiles = 0;
    unsigned cores = 0;
    for (unsigned tile = 0; status == CLAIM_OK && tile < machine->tile_count; tile++) {
        const unsigned before = cores;
        for (unsigned i = 0; i < machine->tiles[tile].core_count; i++) {
            const unsigned core = machine->tiles[tile].cores[i];
            if (!is_usable(machine, core, cpus))
                continue;
            if (by_tiles ? !is_in_part(tiles, extent->tiles, index, count)
                         : !is_in_part(cores, extent->cores, index, count))
                hwloc_bitmap_andnot(cpus, cpus, machine->cores[core].cpus);
            cores++;
        }
        tiles += cores > before;
    }
    if (status == CLAIM_OK)
        status = affinity_adopt(cpus);
    hwloc_bitmap_free(cpus);
    return status;
}
