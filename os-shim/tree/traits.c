#include "os-shim/tree/traits.h"

#include "os-shim/timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Sanitizers that are linked statically give themselves away by the addresses that they reserve. */
#define SANITIZER_BYTES (UINT64_C(1) << 42)

/* Beginnings of file names, since Python's wheels rename their copies, as in libgomp-a34b.so. */
static const struct {
    const char *name;
    enum trait trait;
} LIBRARIES[] = {
    {"libgomp", TRAIT_THREAD_POOL},
    {"libomp", TRAIT_THREAD_POOL},
    {"libiomp", TRAIT_THREAD_POOL},
    {"libnvomp", TRAIT_THREAD_POOL},
    {"libopenblas", TRAIT_THREAD_POOL},
    {"libscipy_openblas", TRAIT_THREAD_POOL},
    {"libblis", TRAIT_THREAD_POOL},
    {"libmpi.", TRAIT_MPI},
    {"libmpi-", TRAIT_MPI},
    {"libmpi_", TRAIT_MPI},
    {"libmpich", TRAIT_MPI},
    {"libasan", TRAIT_SANITIZER},
    {"libhwasan", TRAIT_SANITIZER},
    {"liblsan", TRAIT_SANITIZER},
    {"libtsan", TRAIT_SANITIZER},
    {"libclang_rt.", TRAIT_SANITIZER},
};

/* For each launcher: the variables that count a job's ranks, and those on this host. */
static const char *const RANK_COUNTS[][2] = {
    {"OMPI_COMM_WORLD_SIZE=", "OMPI_COMM_WORLD_LOCAL_SIZE="}, {"PMI_SIZE=", "MPI_LOCALNRANKS="},
    {"MV2_COMM_WORLD_SIZE=", "MV2_COMM_WORLD_LOCAL_SIZE="},   {"PMI_SIZE=", "PALS_LOCAL_SIZE="},
    {"SLURM_STEP_NUM_TASKS=", "SLURM_STEP_TASKS_PER_NODE="},
};

enum { LAUNCHER_COUNT = sizeof RANK_COUNTS / sizeof *RANK_COUNTS };

struct rank_counts {
    unsigned long values[LAUNCHER_COUNT][2];
};

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void note_variable(struct rank_counts *counts, const char *entry)
{
    for (int launcher = 0; launcher < LAUNCHER_COUNT; launcher++)
        for (int i = 0; i < 2; i++)
            if (begins_with(entry, RANK_COUNTS[launcher][i]))
                counts->values[launcher][i] =
                    strtoul(entry + strlen(RANK_COUNTS[launcher][i]), NULL, 10);
}

static bool has_ranks_elsewhere(const struct rank_counts *counts)
{
    for (int launcher = 0; launcher < LAUNCHER_COUNT; launcher++)
        if (counts->values[launcher][1] > 0)
            return counts->values[launcher][0] > counts->values[launcher][1];
    return false;
}

bool traits_span_hosts(char *const *environment)
{
    struct rank_counts counts = {0};
    for (; *environment != NULL; environment++)
        note_variable(&counts, *environment);
    return has_ranks_elsewhere(&counts);
}

/* The first thread may have ended, and then its files are empty. */
static FILE *open_file(const struct tree_process *process, const char *name)
{
    const struct tree_thread *thread = TAILQ_FIRST(&process->threads);
    if (TAILQ_NEXT(thread, link) != NULL && !thread->active)
        thread = TAILQ_NEXT(thread, link);
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/%s", process->pid, thread->tid, name);
    return fopen(path, "re");
}

static unsigned read_environment(const struct tree_process *process)
{
    FILE *file = open_file(process, "environ");
    if (file == NULL)
        return 0;
    struct rank_counts counts = {0};
    char *entry = NULL;
    for (size_t capacity = 0; getdelim(&entry, &capacity, '\0', file) > 0;)
        note_variable(&counts, entry);
    free(entry);
    (void)fclose(file);
    return has_ranks_elsewhere(&counts) ? TRAIT_SPANS_HOSTS : 0;
}

static unsigned read_map(const struct tree_process *process, const char *client_file)
{
    FILE *file = open_file(process, "maps");
    if (file == NULL)
        return 0;
    unsigned traits = process->mapped_bytes >= SANITIZER_BYTES ? TRAIT_SANITIZER : 0;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        const char *slash = strrchr(line, '/');
        if (slash == NULL)
            continue;
        traits |= begins_with(slash + 1, client_file) ? TRAIT_CLIENT : 0;
        for (size_t i = 0; i < sizeof LIBRARIES / sizeof *LIBRARIES; i++)
            traits |= begins_with(slash + 1, LIBRARIES[i].name) ? LIBRARIES[i].trait : 0;
    }
    free(line);
    (void)fclose(file);
    return traits;
}

static bool runs_same_program(pid_t pid)
{
    char path[32];
    struct stat own, other;
    (void)snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return stat("/proc/self/exe", &own) == 0 && stat(path, &other) == 0 &&
           own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

void traits_update(struct tree *tree, const char *client_file)
{
    struct tree_process *process;
    TAILQ_FOREACH (process, &tree->processes, link) {
        if (process->stack_address != process->traits_stack_address)
            process->traits_interval_ns = 0;
        else if (process->mapped_bytes == process->traits_mapped_bytes ||
                 tree->sampled_ns < process->traits_due_ns)
            continue;
        process->traits_stack_address = process->stack_address;
        process->traits_mapped_bytes = process->mapped_bytes;
        process->traits_interval_ns =
            MIN(process->traits_interval_ns + MAP_INTERVAL_STEP_NS, SLOW_POLL_NS);
        process->traits_due_ns = tree->sampled_ns + process->traits_interval_ns;
        process->traits = read_map(process, client_file);
        process->traits |= process->traits & TRAIT_MPI ? read_environment(process) : 0;
        process->traits |= runs_same_program(process->pid) ? TRAIT_SAME_PROGRAM : 0;
    }
}
