#include "apps/claims/run_elastic.h"

#include "base/error.h"
#include "interop/elastic/settings.h"
#include "os-shim/affinity.h"
#include "os-shim/manager/observer.h"
#include "os-shim/manager/policy/policy.h"
#include "os-shim/manager/sets.h"

#include <fcntl.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Long enough to span the gaps between close regions, and a sleeping thread's wake-up. */
#define SPIN_COUNT "3000"

static bool has_loader(int file, const ElfW(Ehdr) * header)
{
    ElfW(Phdr) segment;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (pread(file, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) ==
                sizeof segment &&
            segment.p_type == PT_INTERP)
            return true;
    return false;
}

/* Completes "it is ...". NULL if nothing stands in the way, as for a script. */
static const char *obstacle_in(const char *program)
{
    struct stat facts;
    if (stat(program, &facts) == 0 && (facts.st_mode & (S_ISUID | S_ISGID)))
        return facts.st_mode & S_ISUID ? "setuid" : "setgid";
    if (getxattr(program, "security.capability", NULL, 0) > 0)
        return "privileged";
    const int file = open(program, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    ElfW(Ehdr) header;
    const char *obstacle = NULL;
    if (read(file, &header, sizeof header) == sizeof header &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0)
        obstacle = header.e_ident[EI_CLASS] != ELFCLASS64 ? "a 32-bit program"
                   : !has_loader(file, &header)           ? "linked statically"
                                                          : NULL;
    close(file);
    return obstacle;
}

claim_status elastic_find_library(const char *program, char library[PATH_MAX])
{
    static const char *const folders[] = {INSTALLED_PRELOAD_FOLDER, "../../interop"};
    const char *obstacle = obstacle_in(program);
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
static unsigned count_most_cores(const struct machine *machine, hwloc_const_cpuset_t cpus,
                                 const struct demand *demand)
{
    core_word usable[MACHINE_MAX_CPUS / WORD_BITS] = {0};
    list_usable(machine, cpus, usable);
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

static bool tell_library(unsigned threads, hwloc_const_cpuset_t cpus, const claim_constraint *want)
{
    char *mask = NULL;
    if (hwloc_bitmap_taskset_asprintf(&mask, cpus) < 0)
        return false;
    const size_t size =
        strlen(mask) + claim_constraint_print(want, NULL, 0) + sizeof "4294967295;2147483647;;";
    char *text = malloc(size);
    if (text != NULL) {
        const size_t length = (size_t)snprintf(text, size, "%u;%d;%s;", threads, getpid(), mask);
        claim_constraint_print(want, text + length, size - length);
    }
    const bool set = text != NULL && setenv(ELASTIC_VARIABLE, text, true) == 0;
    free(text);
    free(mask);
    return set;
}

claim_status elastic_set_up(const struct machine *machine, const claim_constraint *want,
                            const char *library)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    claim_status status = cpus != NULL ? affinity_allowed(cpus) : FAIL_NO_MEMORY("a set of CPUs");
    if (status == CLAIM_OK) {
        const struct demand demand = constraint_demand(want, 0);
        const unsigned threads =
            settle_team_size(demand.min_cores, count_most_cores(machine, cpus, &demand));
        tame_openmp();
        if (!tell_library(threads, cpus, want) || !preload(library))
            status = FAIL_NO_MEMORY("the environment");
    }
    hwloc_bitmap_free(cpus);
    return status;
}
