#include "interop/elastic/fence.h"

#include "base/error.h"
#include "interop/elastic/kin.h"
#include "interop/elastic/threads.h"
#include "os-shim/affinity.h"

#include <stdlib.h>
#include <unistd.h>

static struct {
    const struct machine *machine;
    const struct elastic_settings *settings;
    hwloc_cpuset_t cpus;
    int presence; /* among its kin */
    bool is_closed;
} fence = {.presence = -1};

static claim_status adopt(const char *text)
{
    return hwloc_bitmap_taskset_sscanf(fence.cpus, text) == 0
               ? affinity_adopt(fence.cpus)
               : FAIL(CLAIM_INVALID, "the CPUs in " ELASTIC_VARIABLE " cannot be read");
}

claim_status fence_prepare(const struct machine *machine, const struct elastic_settings *settings)
{
    fence.machine = machine;
    fence.settings = settings;
    if (fence.cpus == NULL && (fence.cpus = hwloc_bitmap_alloc()) == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    return adopt(settings->cpus);
}

bool fence_closes(void)
{
    if (fence.is_closed || fence.settings->fence[0] == '\0')
        return false;
    if (fence.presence < 0)
        fence.presence = kin_enter(fence.settings->job, KIN_PRESENT);
    fence.is_closed =
        kin_has_other(fence.presence, KIN_PRESENT) && adopt(fence.settings->fence) == CLAIM_OK;
    return fence.is_closed;
}

static bool holds(unsigned core)
{
    return hwloc_bitmap_intersects(fence.machine->cores[core].cpus, fence.cpus);
}

bool fence_holds(const unsigned *cores, size_t count)
{
    while (count > 0 && holds(cores[count - 1]))
        count--;
    return count == 0;
}

void fence_confine_threads(void)
{
    unsigned *cores = calloc(fence.machine->core_count, sizeof *cores);
    if (cores == NULL)
        return;
    size_t count = 0;
    for (unsigned core = 0; core < fence.machine->core_count; core++)
        if (holds(core))
            cores[count++] = core;
    threads_confine(cores, count);
    free(cores);
}

void fence_forget_parent(void)
{
    if (fence.presence >= 0)
        close(fence.presence);
    fence.presence = -1;
}
