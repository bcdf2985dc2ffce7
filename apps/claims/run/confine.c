#include "apps/claims/run/confine.h"

#include "base/error.h"
#include "os-shim/affinity.h"
#include "os-shim/descriptor.h"
#include "os-shim/lineage.h"
#include "os-shim/path_search.h"
#include "os-shim/topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TOPOLOGY_FILE "claims-topology"

static bool may_launch_ranks(const char *command)
{
    char path[PATH_MAX];
    return strstr(command, "mpirun") != NULL || strstr(command, "mpiexec") != NULL ||
           path_search("mpiexec", path) == 0;
}

/* A topology that an outer `claims run` has put in the environment does not count. */
static bool user_has_chosen_topology(void)
{
    const char *path = getenv("HWLOC_XMLFILE");
    if (path == NULL)
        return getenv("HWLOC_SYNTHETIC") != NULL || getenv("HWLOC_THISSYSTEM") != NULL;
    char target[64] = "";
    return readlink(path, target, sizeof target - 1) < 0 || strstr(target, TOPOLOGY_FILE) == NULL;
}

/* Launchers ignore the mask, and ask hwloc. Open MPI's own list of CPUs neither counts nor binds as
 * a smaller machine would, and it would be passed on to other hosts. */
static bool show_smaller_machine(hwloc_const_cpuset_t cpus)
{
    hwloc_topology_t topology;
    if (topology_load(NULL, &topology) != CLAIM_OK)
        return false;
    const int file = descriptor_above_streams(memfd_create(TOPOLOGY_FILE, MFD_CLOEXEC));
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
    const bool shown =
        file >= 0 &&
        hwloc_topology_restrict(topology, cpus, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS) == 0 &&
        hwloc_topology_export_xml(topology, path, 0) == 0 &&
        setenv("HWLOC_XMLFILE", path, true) == 0 && setenv("HWLOC_THISSYSTEM", "1", true) == 0;
    hwloc_topology_destroy(topology);
    return shown;
}

/* Each setting has one name for Open MPI 4 and one for 5. */
static void prepare_mpi(const struct machine *machine, hwloc_const_cpuset_t cpus,
                        const char *command)
{
    if (!machine->simulated && hwloc_bitmap_isincluded(machine->allowed, cpus))
        return;
    /* More ranks than cores then start, and yield while they wait. */
    setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", false);
    setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", false);
    /* Reading the topology takes long on a large machine. Unbound ranks at least keep the mask. */
    if (machine->simulated || !may_launch_ranks(command) || user_has_chosen_topology() ||
        !show_smaller_machine(cpus)) {
        setenv("OMPI_MCA_hwloc_base_binding_policy", "none", false);
        setenv("PRTE_MCA_hwloc_default_binding_policy", "none", false);
    }
}

/* Returns how many there are. `cores` may be NULL. */
static unsigned list_cores(const struct machine *machine, hwloc_const_cpuset_t cpus,
                           unsigned *cores)
{
    unsigned count = 0;
    for (unsigned core = 0; core < machine->core_count; core++)
        if (hwloc_bitmap_intersects(machine->cores[core].cpus, cpus)) {
            if (cores != NULL)
                cores[count] = core;
            count++;
        }
    return count;
}

claim_status confine(const struct machine *machine, hwloc_const_cpuset_t cpus, const char *command)
{
    unsigned *cores = calloc(machine->core_count, sizeof *cores);
    if (cores == NULL)
        return FAIL_NO_MEMORY("a list of cores");
    prepare_mpi(machine, cpus, command);
    lineage_end();
    const claim_status status =
        affinity_pin(pthread_self(), cores, list_cores(machine, cpus, cores));
    free(cores);
    return status;
}

void confine_announce(const struct machine *machine, hwloc_const_cpuset_t cpus)
{
    char count[16];
    (void)snprintf(count, sizeof count, "%u", list_cores(machine, cpus, NULL));
    setenv("CLAIMS_CORES", count, true);
}
