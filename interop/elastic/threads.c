#include "interop/elastic/threads.h"

#include "os-shim/affinity.h"
#include "os-shim/job_mask.h"
#include "os-shim/manager/process.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PASSES = 4 };

/* For how many of the other threads `visit` is true; it stops at `enough`. */
static unsigned count_others(bool (*visit)(pid_t thread, const void *arg), const void *arg,
                             unsigned enough)
{
    DIR *threads = opendir("/proc/self/task");
    if (threads == NULL)
        return 0;
    const pid_t self = gettid();
    unsigned count = 0;
    for (const struct dirent *entry; count < enough && (entry = readdir(threads)) != NULL;) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        count += thread > 0 && thread != self && visit(thread, arg);
    }
    closedir(threads);
    return count;
}

static bool move(pid_t thread, const void *arg)
{
    const union cpu_mask *mask = arg;
    union cpu_mask present;
    return sched_getaffinity(thread, sizeof present, &present.set) == 0 &&
           !CPU_EQUAL_S(sizeof present, &present.set, &mask->set) &&
           sched_setaffinity(thread, sizeof *mask, &mask->set) == 0;
}

void threads_confine(const unsigned *cores, size_t count)
{
    union cpu_mask mask;
    if (affinity_pin(pthread_self(), cores, count) != CLAIM_OK ||
        sched_getaffinity(0, sizeof mask, &mask.set) != 0)
        return;
    /* A thread that starts during a pass may inherit the old mask. */
    for (int pass = 0; pass < MOST_PASSES && count_others(move, &mask, UINT_MAX) > 0; pass++)
        continue;
}

static bool is_running(pid_t thread, const void *arg)
{
    (void)arg;
    struct process_facts facts;
    return process_read(thread, &facts) && facts.runnable;
}

bool threads_are_parallel(void)
{
    return count_others(is_running, NULL, 2) == 2;
}

static bool is_the_clients(pid_t thread, const void *arg)
{
    (void)arg;
    struct process_facts facts;
    return process_read(thread, &facts) && strcmp(facts.name, "claims-watch") == 0;
}

/* The first thread is counted for as long as any other lives, but loses its link to the program. */
bool threads_have_ended(void)
{
    char letter;
    if (readlink("/proc/self/exe", &letter, 1) >= 0 || errno != ENOENT)
        return false;
    const unsigned first_and_ours = 2 + count_others(is_the_clients, NULL, 1);
    struct process_facts facts;
    return process_read(gettid(), &facts) && facts.thread_count <= first_and_ours;
}
