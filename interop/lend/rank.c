#include "interop/lend/rank.h"

#include "interop/loader.h"
#include "interop/mpi/progress.h"
#include "os-shim/sleep.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_CPUS = 8192 };

struct rank this_rank;
thread_local bool is_rank_thread;

static struct table *job_table;
static unsigned world_rank;
static int64_t joined_ns, waited_before_ns;

/* By CPU: 1 + its core in the table, or 0. */
static uint16_t core_numbers[MOST_CPUS];

/* On another host, or after `claims run` has ended, the path names some other file or none. */
static struct table *map_table(void)
{
    static const char expected[] = "/memfd:" TABLE_NAME " ";
    const char *path = getenv(TABLE_VARIABLE);
    char target[sizeof expected] = "";
    if (path == NULL || readlink(path, target, sizeof target - 1) < 0 ||
        strcmp(target, expected) != 0)
        return NULL;
    const int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    void *table = mmap(NULL, sizeof(struct table), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return table != MAP_FAILED ? table : NULL;
}

static unsigned read_number(const char *name)
{
    const char *text = getenv(name);
    return text != NULL ? (unsigned)strtoul(text, NULL, 10) : 0;
}

/* Leaves the count at 0 if no known launcher has started this process. */
static void read_launcher(void)
{
    static const struct {
        const char *index, *count, *world_rank;
    } launchers[] = {
        {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_RANK"},
        {"MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_RANK"},
    };
    for (size_t i = 0; this_rank.count == 0 && i < sizeof launchers / sizeof *launchers; i++) {
        this_rank.index = read_number(launchers[i].index);
        this_rank.count = read_number(launchers[i].count);
        world_rank = read_number(launchers[i].world_rank);
    }
}

static void forget_parent(void)
{
    is_rank_thread = false;
    this_rank.entry = NULL;
}

static void find_share(void)
{
    const unsigned cores = job_table->core_count;
    this_rank.first_core = this_rank.index * cores / this_rank.count;
    this_rank.core_count = (this_rank.index + 1) * cores / this_rank.count - this_rank.first_core;
    for (unsigned core = 0; core < cores; core++)
        for (unsigned i = 0; i < job_table->cores[core].cpu_count; i++)
            core_numbers[job_table->cores[core].cpus[i] % MOST_CPUS] = (uint16_t)(core + 1);
}

/* A program may size its arrays by omp_get_max_threads() before it starts MPI. */
__attribute__((constructor)) static void find_job(void)
{
    const int error = errno;
    read_launcher();
    job_table = map_table();
    if (job_table != NULL && this_rank.index < this_rank.count &&
        this_rank.count <= job_table->core_count &&
        loader_function(RTLD_DEFAULT, "claim_invade") == NULL &&
        pthread_atfork(NULL, NULL, forget_parent) == 0) {
        find_share();
        this_rank.table = job_table;
    }
    errno = error;
}

unsigned rank_largest_team(void)
{
    return MIN(job_table->core_count, TABLE_GROWTH * this_rank.core_count);
}

static bool take_entry(struct table_rank *entry)
{
    int holder = atomic_load(&entry->pid);
    return (holder == 0 || (kill(holder, 0) != 0 && errno == ESRCH)) &&
           atomic_compare_exchange_strong(&entry->pid, &holder, getpid());
}

static enum table_obstacle find_obstacle(void)
{
    if (loader_function(RTLD_DEFAULT, "claim_invade") != NULL)
        return OBSTACLE_CLAIMS;
    if (this_rank.index >= this_rank.count)
        return OBSTACLE_LAUNCHER;
    if (!progress_is_visible())
        return OBSTACLE_MPI;
    return this_rank.table != NULL && take_entry(&job_table->ranks[this_rank.index])
               ? OBSTACLE_NONE
               : OBSTACLE_CROWDED;
}

void rank_join(void)
{
    if (job_table == NULL || this_rank.entry != NULL)
        return;
    const enum table_obstacle obstacle = find_obstacle();
    if (obstacle != OBSTACLE_NONE) {
        /* Teams keep to the share, since the program may have been told their limit. */
        job_table->obstacle = obstacle;
        if (obstacle == OBSTACLE_CLAIMS)
            this_rank.table = NULL;
        return;
    }
    struct table_rank *entry = &job_table->ranks[this_rank.index];
    entry->first_core = this_rank.first_core;
    entry->core_count = this_rank.core_count;
    entry->world_rank = world_rank;
    for (unsigned i = 0; i < this_rank.core_count; i++)
        job_table->cores[this_rank.first_core + i].owner = this_rank.index;
    rank_pin(0, this_rank.first_core, this_rank.core_count);
    this_rank.entry = entry;
    is_rank_thread = true;
}

void rank_start_clock(void)
{
    joined_ns = clock_now_ns();
    waited_before_ns = this_rank.entry->times.waiting_ns;
}

void rank_stop_clock(void)
{
    struct rank_times *times = &this_rank.entry->times;
    const int64_t total = clock_now_ns() - joined_ns;
    times->total_ns += total;
    times->computing_core_ns +=
        (total - (times->waiting_ns - waited_before_ns)) * this_rank.core_count;
}

void rank_leave(void)
{
    this_rank.entry->pid = 0;
    forget_parent();
}

/* It fails only if the thread has ended or the cpuset has lost the cores. */
void rank_pin(int thread, unsigned first_core, unsigned core_count)
{
    cpu_set_t mask[MOST_CPUS / CPU_SETSIZE] = {0};
    for (unsigned i = 0; i < core_count; i++) {
        const struct table_core *core = &job_table->cores[(first_core + i) % TABLE_MOST_CORES];
        for (unsigned k = 0; k < core->cpu_count; k++)
            CPU_SET_S(core->cpus[k], sizeof mask, mask);
    }
    if (job_table->cores[0].cpu_count > 0)
        (void)sched_setaffinity(thread, sizeof mask, mask);
}

bool rank_runs_on(unsigned first_core, unsigned core_count)
{
    return job_table->cores[0].cpu_count == 0 ||
           core_numbers[(unsigned)sched_getcpu() % MOST_CPUS] - 1U - first_core < core_count;
}
