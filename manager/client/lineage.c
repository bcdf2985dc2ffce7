#include "manager/client/lineage.h"

#include "os-shim/affinity.h"
#include "os-shim/descriptor.h"
#include "os-shim/job_mask.h"
#include "os-shim/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FILE_NAME "claims-lineage1"

/* The mask alone cannot tell a worker's child from one that taskset has put on the same core after
 * a retreat. Timer slack belongs to a thread and outlasts fork and exec, as the mask does, and its
 * last digits in nanoseconds change nothing that can be measured. */
enum { MARK = 613, MARK_MODULUS = 1000, MOST_GENERATIONS = 64 };

struct lineage {
    union cpu_mask given, pinned;
};

static int own_file = -1;
static struct file_id own_file_id;
static struct lineage *own; /* mapped, as the program may close the descriptor and use it again */
static core_word noted[MACHINE_MAX_CPUS / WORD_BITS];

static long timer_slack(void)
{
    return prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0);
}

long lineage_mark(void)
{
    const long before = timer_slack();
    prctl(PR_SET_TIMERSLACK, before - before % MARK_MODULUS + MARK, 0, 0, 0);
    return before;
}

void lineage_unmark(long before)
{
    prctl(PR_SET_TIMERSLACK, before, 0, 0, 0);
}

void lineage_end(void)
{
    const long slack = timer_slack();
    if (slack % MARK_MODULUS == MARK)
        lineage_unmark(slack - 1);
}

static bool read_if_lineage(pid_t pid, int descriptor, struct lineage *out)
{
    static const char expected[] = "/memfd:" FILE_NAME " ";
    char path[48], name[sizeof expected] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, descriptor);
    if (readlink(path, name, sizeof name - 1) < 0 || strcmp(name, expected) != 0)
        return false;
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    const bool whole = pread(file, out, sizeof *out, 0) == sizeof *out;
    close(file);
    return whole;
}

/* The descriptor that the process has for the file, or -1. */
static int read_lineage(pid_t pid, struct lineage *out)
{
    DIR *descriptors = process_open_list(pid, "fd");
    int descriptor = process_next_in_list(descriptors);
    while (descriptor >= 0 && !read_if_lineage(pid, descriptor, out))
        descriptor = process_next_in_list(descriptors);
    process_close_list(descriptors);
    return descriptor;
}

static bool lies_within(const union cpu_mask *inner, const union cpu_mask *outer)
{
    for (unsigned word = 0; word < MASK_WORDS; word++)
        if (inner->words[word] & ~outer->words[word])
            return false;
    return true;
}

static void adopt(const union cpu_mask *mask)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    if (cpus != NULL && hwloc_bitmap_from_ulongs(cpus, MASK_WORDS, mask->words) == 0)
        (void)affinity_adopt(cpus);
    hwloc_bitmap_free(cpus);
}

void lineage_inherit(const struct machine *machine)
{
    if (machine->simulated || own != NULL)
        return;
    struct lineage earlier;
    const int left_open = read_lineage(getpid(), &earlier);
    if (left_open >= 0)
        close(left_open);
    if (timer_slack() % MARK_MODULUS != MARK)
        return;
    union cpu_mask mask;
    job_mask_read(&mask);
    bool found = left_open >= 0 && lies_within(&mask, &earlier.pinned);
    struct process_facts facts = {.parent = getppid()};
    for (int i = 0; !found && i < MOST_GENERATIONS && process_read(facts.parent, &facts); i++)
        found = read_lineage(facts.id.pid, &earlier) >= 0 && lies_within(&mask, &earlier.pinned);
    if (found)
        adopt(&earlier.given);
}

static void add_cpus(union cpu_mask *mask, hwloc_const_cpuset_t cpus)
{
    for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
        CPU_SET_S((size_t)cpu, sizeof *mask, &mask->set);
}

/* Without the file, a child keeps the mask that it inherits. */
static bool make_file(void)
{
    own_file = descriptor_above_streams(memfd_create(FILE_NAME, MFD_CLOEXEC));
    own_file_id = descriptor_file(own_file);
    void *bytes = own_file >= 0 && ftruncate(own_file, sizeof *own) == 0
                      ? mmap(NULL, sizeof *own, PROT_READ | PROT_WRITE, MAP_SHARED, own_file, 0)
                      : MAP_FAILED;
    if (bytes != MAP_FAILED)
        own = bytes;
    else
        lineage_forget();
    return own != NULL && fcntl(own_file, F_SETFD, 0) == 0;
}

void lineage_note(const struct machine *machine, hwloc_const_cpuset_t cpus, const core_word *cores)
{
    const unsigned words = set_words(machine->core_count);
    if (machine->simulated || set_within(cores, noted, words) || (own == NULL && !make_file()))
        return;
    add_cpus(&own->given, cpus);
    SET_FOREACH (core, cores, words) {
        set_add(noted, core);
        add_cpus(&own->pinned, machine->cores[core].cpus);
    }
}

void lineage_forget(void)
{
    descriptor_close_if(own_file, own_file_id);
    if (own != NULL)
        munmap(own, sizeof *own);
    own_file = -1;
    own = NULL;
    memset(noted, 0, sizeof noted);
}
