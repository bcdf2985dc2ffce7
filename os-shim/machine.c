#include "os-shim/machine.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/lock.h"
#include "os-shim/machine_cache.h"
#include "os-shim/machine_read.h"
#include "os-shim/tiling.h"
#include "os-shim/topology.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Guards topology_load(). */
PROCESS_LOCK(loading, NULL);

static claim_status read_topology(struct machine *machine, const char *description)
{
    process_lock(&loading);
    claim_status status = topology_load(description, &machine->topology);
    process_unlock(&loading);
    if (status != CLAIM_OK || description == NULL)
        return status;
    machine->simulated = true;
    machine->source =
        topology_names_file(description) ? realpath(description, NULL) : strdup(description);
    return machine->source != NULL ? CLAIM_OK : FAIL_NO_MEMORY("the machine's name");
}

static bool is_real(const char *topology)
{
    return topology == NULL || topology[strspn(topology, " \t\r\n")] == '\0';
}

claim_status machine_load(const char *topology, const char *tiling, struct machine **out)
{
    struct machine *machine = calloc(1, sizeof *machine);
    if (machine == NULL)
        return FAIL_NO_MEMORY("the machine");
    claim_status status = read_topology(machine, is_real(topology) ? NULL : topology);
    if (status == CLAIM_OK)
        status = machine_read(machine);
    if (status == CLAIM_OK)
        status = tiling_apply(machine, tiling);
    if (status != CLAIM_OK) {
        machine_free(machine);
        return status;
    }
    *out = machine;
    return CLAIM_OK;
}

void machine_free(struct machine *machine)
{
    if (machine == NULL)
        return;
    if (machine->topology != NULL)
        hwloc_topology_destroy(machine->topology);
    for (unsigned i = 0; i < machine->core_count; i++)
        hwloc_bitmap_free((hwloc_cpuset_t)machine->cores[i].cpus);
    hwloc_bitmap_free(machine->cpus);
    hwloc_bitmap_free(machine->allowed);
    free(machine->cores);
    free(machine->tiles);
    free(machine->nodes);
    free(machine->distances);
    free(machine->source);
    free(machine);
}

#define CACHE_FOLDER "/dev/shm"

/* A smaller simulated machine is built in a millisecond or two, and is seldom used twice. */
enum { FEWEST_CACHED_CORES = 256 };

static struct machine *load_cached(uint64_t key, const char *description)
{
    struct machine *machine = calloc(1, sizeof *machine);
    if (machine != NULL && machine_cache_read(CACHE_FOLDER, key, machine) &&
        (description == NULL || (machine->source = strdup(description)) != NULL)) {
        machine->simulated = description != NULL;
        return machine;
    }
    machine_free(machine);
    return NULL;
}

static claim_status load_without_topology(const char *topology, const char *tiling,
                                          struct machine **out)
{
    const char *description = is_real(topology) ? NULL : topology;
    const bool is_file = description != NULL && topology_names_file(description);
    const uint64_t key = is_file ? 0 : machine_cache_key(description, tiling);
    if (key != 0 && (*out = load_cached(key, description)) != NULL)
        return CLAIM_OK;
    const claim_status status = machine_load(topology, tiling, out);
    if (status != CLAIM_OK)
        return status;
    /* hwloc loads its plug-ins once, for as long as any topology lives. Ours was loaded without
     * them, so it must go before the program makes its own. */
    hwloc_topology_destroy((*out)->topology);
    (*out)->topology = NULL;
    /* The key has changed if a CPU has come or gone meanwhile. */
    if (key != 0 && (description == NULL || (*out)->core_count >= FEWEST_CACHED_CORES) &&
        key == machine_cache_key(description, tiling))
        machine_cache_write(CACHE_FOLDER, key, *out);
    return CLAIM_OK;
}

claim_status machine_of_process(const struct machine **out)
{
    static _Atomic(struct machine *) kept;
    /* Acquire, paired with the exchange that published the machine. */
    struct machine *machine = atomic_load_explicit(&kept, memory_order_acquire);
    if (machine == NULL) {
        struct machine *loaded;
        claim_status status =
            load_without_topology(getenv("CLAIMS_TOPOLOGY"), getenv("CLAIMS_TILE"), &loaded);
        if (status != CLAIM_OK)
            return status;
        if (atomic_compare_exchange_strong(&kept, &machine, loaded))
            machine = loaded;
        else
            machine_free(loaded);
    }
    *out = machine;
    return CLAIM_OK;
}

claim_status machine_add_offline(struct machine *machine, hwloc_const_cpuset_t siblings)
{
    for (unsigned i = 0; i < machine->core_count; i++) {
        hwloc_cpuset_t cpus = (hwloc_cpuset_t)machine->cores[i].cpus;
        if (hwloc_bitmap_intersects(cpus, siblings))
            return hwloc_bitmap_or(cpus, cpus, siblings) == 0 ? CLAIM_OK
                                                              : FAIL_NO_MEMORY("a set of CPUs");
    }
    struct machine_core *cores =
        reallocarray(machine->cores, machine->core_count + 1, sizeof *cores);
    if (cores == NULL)
        return FAIL_NO_MEMORY("the machine's cores");
    machine->cores = cores;
    cores[machine->core_count] = cores[machine->core_count - 1];
    if ((cores[machine->core_count].cpus = hwloc_bitmap_dup(siblings)) == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    machine->core_count++;
    machine->offline_count++;
    return CLAIM_OK;
}

unsigned machine_cpu_bound(const struct machine *machine)
{
    int last = 0;
    for (unsigned i = 0; i < machine->core_count; i++) {
        const int own = hwloc_bitmap_last(machine->cores[i].cpus);
        last = own > last ? own : last;
    }
    return (unsigned)last + 1;
}

uint64_t machine_fingerprint(const struct machine *machine)
{
    uint64_t hash = hash_mix(HASH_SEED, machine->simulated);
    for (unsigned i = 0; machine->simulated && i < machine->core_count; i++) {
        const struct machine_core *core = &machine->cores[i];
        for (int cpu = -1; (cpu = hwloc_bitmap_next(core->cpus, cpu)) >= 0;)
            hash = hash_mix(hash_mix(hash, i), (uint64_t)cpu);
        hash = hash_mix(hash_mix(hash_mix(hash, core->kind), core->node),
                        machine->nodes[core->node].memory);
    }
    return hash;
}
