#include "apps/claims/run_elastic.h"

#include "base/error.h"
#include "interop/elastic/program.h"
#include "interop/elastic/settings.h"
#include "os-shim/affinity.h"
#include "os-shim/manager/observer.h"
#include "os-shim/manager/policy/policy.h"
#include "os-shim/manager/sets.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Long enough to span the gaps between close regions, and a sleeping thread's wake-up. */
#define SPIN_COUNT "3000"

enum { SET_WORDS = MACHINE_MAX_CPUS / WORD_BITS };

claim_status elastic_find_library(const char *program, char library[PATH_MAX])
{
    static const char *const folders[] = {INSTALLED_PRELOAD_FOLDER, "../../interop"};
    const char *obstacle = program_obstacle(program);
    if (obstacle != NULL)
        return FAIL(CLAIM_INVALID, "it is %s", obstacle);
    char own[PATH_MAX] = "", path[2 * PATH_MAX];
    const char *folder = readlink("/proc/self/exe", own, sizeof own - 1) > 0 ? dirname(own) : "";
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        (void)snprintf(path, sizeof path, "%s/%s/libclaims-elastic.so", folder, folders[i]);
        if (realpath(path, library) == NULL)
            continue;
        if (strpbrk(library, " :") != NULL)
            return FAIL(CLAIM_INVALID, "LD_PRELOAD cannot name %s, which has a blank or a colon",
                        library);
        return CLAIM_OK;
    }
    return FAIL(CLAIM_INVALID, "libclaims-elastic.so is not installed beside this command");
}

/* Those of the job that the manager has in its pool. */
static void list_usable(const struct machine *machine, hwloc_const_cpuset_t cpus, core_word *cores)
{
    struct observer *observer = NULL;
    struct snapshot pool = {0};
    if (observer_open(true, &observer) != CLAIM_OK || observer == NULL ||
        observer_snapshot(observer, &pool) != CLAIM_OK)
        pool.core_count = 0;
    for (unsigned core = 0; core < machine->core_count; core++)
        if (hwloc_bitmap_intersects(machine->cores[core].cpus, cpus) &&
            (core >= pool.core_count || !pool.cores[core].reserved))
            set_add(cores, core);
    if (observer != NULL)
        observer_close(observer);
}

/* How many cores the claim would get with the machine to itself; its minimum if it would fail. */
static unsigned count_most_cores(const struct machine *machine, const core_word *usable,
                                 const struct demand *demand)
{
    const struct policy_input input = {
        .claims = &(struct policy_claim){.stance = POLICY_ASKING,
                                         .demands = demand,
                                         .demand_count = 1,
                                         .favorite_core = UINT_MAX,
                                         .appetite = CLAIM_ALL},
        .processes = &(struct policy_process){.quota = affinity_quota(), .allowed = usable},
        .user_caps = &(unsigned){CLAIM_ALL},
        .claim_count = 1,
        .process_count = 1,
        .user_count = 1,
    };
    struct policy *policy = NULL;
    const struct policy_outcome *outcome;
    const bool decided = policy_create(machine, &policy) == CLAIM_OK &&
                         policy_decide(policy, &input, &outcome) == CLAIM_OK;
    const unsigned most = decided ? outcome->core_count : 0;
    policy_free(policy);
    return larger(most, demand->min_cores);
}

/* The size of a team is the user's to choose. Returns how many cores it can use. */
static unsigned settle_team_size(unsigned least, unsigned most)
{
    const char *chosen = getenv("OMP_NUM_THREADS");
    const long threads = chosen != NULL ? strtol(chosen, NULL, 10) : 0;
    if (threads > 0)
        return threads < most ? larger(least, (unsigned)threads) : most;
    char text[16];
    (void)snprintf(text, sizeof text, "%u", most);
    setenv("OMP_NUM_THREADS", text, true);
    return most;
}

/* Threads must not bind themselves, nor spin for long on cores that have been given up. */
static void tame_openmp(void)
{
    unsetenv("OMP_PLACES");
    unsetenv("OMP_PROC_BIND");
    unsetenv("GOMP_CPU_AFFINITY");
    setenv("KMP_AFFINITY", "disabled", true);
    const char *policy = getenv("OMP_WAIT_POLICY");
    if (policy == NULL || strcasestr(policy, "passive") == NULL) {
        setenv("GOMP_SPINCOUNT", SPIN_COUNT, true);
        setenv("KMP_BLOCKTIME", "1", true);
    }
}

static bool append(const char *variable, const char *item)
{
    const char *others = getenv(variable);
    char *list;
    if (asprintf(&list, "%s%s%s", others ? others : "", others ? ":" : "", item) < 0)
        return false;
    const bool set = setenv(variable, list, true) == 0;
    free(list);
    return set;
}

/* Last in the list, as preloaded allocators must come first. GCC's AddressSanitizer would refuse to
 * start behind any library, for fear that it replaces malloc(). */
static bool preload(const char *library)
{
    return append("LD_PRELOAD", library) && append("ASAN_OPTIONS", "verify_asan_link_order=0");
}

/* The cores of the grant, and further ones up to `most`: first from its tiles, then from any. */
static void build_fence(const struct machine *machine, const struct grant *grant,
                        const core_word *usable, unsigned most, hwloc_cpuset_t fence)
{
    core_word tiles[SET_WORDS] = {0};
    for (unsigned i = 0; i < grant->core_count; i++) {
        affinity_add_core(grant->cores[i], fence);
        set_add(tiles, machine->cores[grant->cores[i]].tile);
    }
    unsigned size = grant->core_count;
    for (int anywhere = 0; anywhere <= 1; anywhere++)
        for (unsigned core = 0; core < machine->core_count && size < most; core++)
            if (set_has(usable, core) && (anywhere || set_has(tiles, machine->cores[core].tile)) &&
                !hwloc_bitmap_intersects(machine->cores[core].cpus, fence)) {
                affinity_add_core(core, fence);
                size++;
            }
}

static bool tell_library(unsigned threads, hwloc_const_cpuset_t cpus, hwloc_const_cpuset_t fence,
                         const claim_constraint *want)
{
    const size_t size = claim_constraint_print(want, NULL, 0) + 1;
    char *constraint = malloc(size), *all = NULL, *fenced = NULL;
    bool told = constraint != NULL && hwloc_bitmap_taskset_asprintf(&all, cpus) >= 0 &&
                hwloc_bitmap_taskset_asprintf(&fenced, fence) >= 0;
    if (told) {
        claim_constraint_print(want, constraint, size);
        told = elastic_settings_export(&(struct elastic_settings){
            threads, getpid(), all, hwloc_bitmap_iszero(fence) ? "" : fenced, constraint});
    }
    free(constraint);
    free(all);
    free(fenced);
    return told;
}

claim_status elastic_set_up(const struct machine *machine, const claim_constraint *want,
                            const struct grant *grant, const char *library)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc(), fence = hwloc_bitmap_alloc();
    claim_status status =
        cpus != NULL && fence != NULL ? affinity_allowed(cpus) : FAIL_NO_MEMORY("a set of CPUs");
    if (status == CLAIM_OK) {
        core_word usable[SET_WORDS] = {0};
        list_usable(machine, cpus, usable);
        const struct demand demand = constraint_demand(want, 0);
        const unsigned most = count_most_cores(machine, usable, &demand);
        if (most < set_size(usable, SET_WORDS))
            build_fence(machine, grant, usable, most, fence);
        tame_openmp();
        if (!tell_library(settle_team_size(demand.min_cores, most), cpus, fence, want) ||
            !preload(library))
            status = FAIL_NO_MEMORY("the environment");
    }
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(fence);
    return status;
}
