/* The linker sends the library's looks at its cgroups here. */
#include "os-shim/cgroup.h"
#include "tests/support/support.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(cgroups_restrict) __real_cgroups_restrict, __wrap_cgroups_restrict;
__typeof__(cgroups_quota) __real_cgroups_quota, __wrap_cgroups_quota;

enum { MOST_CHANGES = 16, LIST_BYTES = 64 };

/* Each change has its own entry, as another thread may be reading the last. */
static char cpusets[MOST_CHANGES][LIST_BYTES];
static _Atomic unsigned changes, quota;

void simulate_cpuset(const char *cpus)
{
    if (changes == MOST_CHANGES || strlen(cpus) >= LIST_BYTES)
        abort();
    memcpy(cpusets[changes], cpus, strlen(cpus) + 1);
    changes++;
}

void simulate_quota(unsigned cores)
{
    quota = cores;
}

void __wrap_cgroups_restrict(const struct cgroups *cgroups, hwloc_cpuset_t cpus)
{
    if (changes == 0)
        __real_cgroups_restrict(cgroups, cpus);
    else if (hwloc_bitmap_list_sscanf(cpus, cpusets[changes - 1]) != 0)
        abort();
}

unsigned __wrap_cgroups_quota(const struct cgroups *cgroups)
{
    return quota != 0 ? quota : __real_cgroups_quota(cgroups);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
