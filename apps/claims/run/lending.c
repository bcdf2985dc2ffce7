#include "apps/claims/run/lending.h"

#include "base/error.h"
#include "os-shim/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIBRARY "libclaims-lend.so"

static claim_status set_variable(const char *name, const char *value)
{
    return setenv(name, value, true) == 0 ? CLAIM_OK : FAIL_NO_MEMORY("the environment");
}

static void name_descriptor(int descriptor, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), descriptor);
}

/* Where it is installed, or else in the build folder. */
static claim_status find_library(char path[PATH_MAX])
{
    static const char *const folders[] = {LIBDIR_FROM_BINDIR, "../../interop"};
    char program[PATH_MAX] = "", candidate[2 * PATH_MAX];
    const int length = readlink("/proc/self/exe", program, sizeof program - 1) > 0
                           ? (int)(basename(program) - program)
                           : 0;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        (void)snprintf(candidate, sizeof candidate, "%.*s%s/" LIBRARY, length, program, folders[i]);
        if (realpath(candidate, path) == NULL)
            continue;
        if (strpbrk(path, " :") != NULL) /* LD_PRELOAD cannot quote them */
            name_descriptor(descriptor_above_streams(open(path, O_RDONLY | O_CLOEXEC)), path);
        return CLAIM_OK;
    }
    return FAIL(CLAIM_INVALID, "--lend needs " LIBRARY ", which is not in %.*s%s", length, program,
                folders[0]);
}

static claim_status preload_library(void)
{
    char path[PATH_MAX], *list;
    claim_status status = find_library(path);
    const char *others = getenv("LD_PRELOAD");
    if (status != CLAIM_OK || others == NULL || *others == '\0')
        return status != CLAIM_OK ? status : set_variable("LD_PRELOAD", path);
    if (strstr(others, LIBRARY) != NULL)
        return CLAIM_OK;
    if (asprintf(&list, "%s:%s", others, path) < 0)
        return FAIL_NO_MEMORY("the environment");
    status = set_variable("LD_PRELOAD", list);
    free(list);
    return status;
}

static void set_defaults(void)
{
    static const char *const defaults[][2] = {
        /* OpenMP would take a bound rank's CPUs for all that it will ever have. */
        {"OMPI_MCA_hwloc_base_binding_policy", "none"},
        {"PRTE_MCA_hwloc_default_binding_policy", "none"},
        /* An idle thread must soon leave its core to another rank. This is about 10 µs. With less
         * than a wake-up takes, threads fall asleep in turn while they wait for each other. */
        {"GOMP_SPINCOUNT", "400"},
        {"KMP_BLOCKTIME", "1"},
        /* ASan refuses to start behind a preloaded library. */
        {"ASAN_OPTIONS", "verify_asan_link_order=0"},
    };
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++)
        setenv(defaults[i][0], defaults[i][1], false);
}

static claim_status list_cores(struct table *table, const struct machine *machine,
                               hwloc_const_cpuset_t cpus)
{
    for (unsigned i = 0; i < machine->core_count; i++) {
        hwloc_const_cpuset_t siblings = machine->cores[i].cpus;
        if (!hwloc_bitmap_intersects(siblings, cpus))
            continue;
        if (table->core_count == TABLE_MOST_CORES)
            return FAIL(CLAIM_INVALID, "--lend takes at most %d cores", TABLE_MOST_CORES);
        struct table_core *core = &table->cores[table->core_count++];
        for (int cpu = hwloc_bitmap_first(siblings);
             cpu >= 0 && !machine->simulated && core->cpu_count < TABLE_MOST_SIBLINGS;
             cpu = hwloc_bitmap_next(siblings, cpu))
            if (hwloc_bitmap_isset(cpus, (unsigned)cpu))
                core->cpus[core->cpu_count++] = (unsigned)cpu;
    }
    return CLAIM_OK;
}

claim_status lending_start(struct lending *lending, const struct machine *machine,
                           hwloc_const_cpuset_t cpus, bool reports)
{
    /* The descriptor stays open for as long as this process lives. */
    const int file = descriptor_above_streams(memfd_create(TABLE_NAME, MFD_CLOEXEC));
    struct table *table =
        file < 0 || ftruncate(file, sizeof *table) != 0
            ? MAP_FAILED
            : mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (table == MAP_FAILED)
        return FAIL(CLAIM_NO_MEMORY, "the memory for --lend cannot be had: %s", strerror(errno));
    table->is_timed = reports;
    char path[PATH_MAX];
    name_descriptor(file, path);
    set_defaults();
    claim_status status = list_cores(table, machine, cpus);
    if (status == CLAIM_OK && (status = set_variable(TABLE_VARIABLE, path)) == CLAIM_OK)
        status = preload_library();
    if (status == CLAIM_OK)
        *lending = (struct lending){table, fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, file)};
    return status;
}

static double seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

/* Parallel efficiency is the part of the job's cores and time that its ranks have had for work. */
static void report(const struct table *table, int out)
{
    int64_t longest = 0, working = 0;
    for (unsigned i = 0; i < table->core_count; i++) {
        const struct table_rank *rank = &table->ranks[i];
        const struct rank_times *times = &rank->times;
        if (times->total_ns == 0)
            continue;
        if (longest == 0)
            dprintf(out, "rank  cores  computing    waiting  borrowing  cores borrowed\n");
        dprintf(out, "%4u  %5u  %7.3f s  %7.3f s  %7.3f s  %14.1f\n", rank->world_rank,
                rank->core_count, seconds(times->total_ns - times->waiting_ns),
                seconds(times->waiting_ns), seconds(times->borrowing_ns),
                times->borrowing_ns > 0
                    ? (double)times->borrowed_core_ns / (double)times->borrowing_ns
                    : 0);
        longest = times->total_ns > longest ? times->total_ns : longest;
        working += times->computing_core_ns + times->borrowed_core_ns;
    }
    if (longest == 0) {
        dprintf(out, "claims: no rank on this host has come to MPI_Finalize\n");
        return;
    }
    /* A recalled core counts for both ranks until the borrower's region ends. */
    const double efficiency = (double)working / ((double)longest * table->core_count);
    dprintf(out, "parallel efficiency %.0f%% of %u cores for %.3f s\n",
            efficiency < 1 ? 100 * efficiency : 100, table->core_count, seconds(longest));
}

static bool was_mostly_overloaded(const struct table *table)
{
    int64_t overloaded = 0, total = 0;
    for (unsigned i = 0; i < table->core_count; i++) {
        overloaded += table->ranks[i].times.overloaded_ns;
        total += table->ranks[i].times.total_ns;
    }
    return total > 0 && 4 * overloaded > total;
}

void lending_finish(struct lending *lending)
{
    static const char *const obstacles[OBSTACLE_COUNT] = {
        [OBSTACLE_LAUNCHER] = "they were not started by the mpirun of Open MPI or MPICH",
        [OBSTACLE_CROWDED] = "they outnumbered the cores, or belonged to two jobs at once",
        [OBSTACLE_MPI] = "their MPI is neither Open MPI nor MPICH 4.3 or later",
        [OBSTACLE_CLAIMS] = "the program makes claims of its own",
    };
    if (lending->table == NULL)
        return;
    const unsigned obstacle = lending->table->obstacle % OBSTACLE_COUNT;
    if (obstacle != OBSTACLE_NONE)
        dprintf(lending->messages, "claims: ranks ran without lending, as %s\n",
                obstacles[obstacle]);
    else if (lending->table->is_timed)
        report(lending->table, lending->messages);
    if (lending->table->has_thread_data)
        dprintf(lending->messages,
                "claims: teams kept one size, as the program has thread-local "
                "data; set OMP_DYNAMIC=true if that need not last between regions\n");
    if (was_mostly_overloaded(lending->table))
        dprintf(lending->messages,
                "claims: the program may need teams larger than its ranks' cores, "
                "so it may be faster without --lend, or with OMP_DYNAMIC=true if it allows that\n");
    close(lending->messages);
    munmap(lending->table, sizeof *lending->table);
}
