#include "os-shim/inherited_mask.h"

#include "base/lock.h"
#include "os-shim/affinity.h"
#include "os-shim/descriptor.h"
#include "os-shim/linux.h"
#include "os-shim/machine.h"
#include "os-shim/process.h"
#include "os-shim/sleep.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct known_thread {
    pid_t id;
    bool may_have_inherited, is_alive;
};

static struct {
    struct known_thread *threads;
    size_t count, capacity;
    unsigned places;
    int folder; /* /proc/self/task, kept open as its path takes microseconds to look up */
    struct file_id folder_id;
    nlink_t listed_links;
    int64_t listed_ns;
} known;

static void forget_parent(void)
{
    descriptor_close_if(known.folder, known.folder_id);
    known = (__typeof__(known)){0};
}

PROCESS_LOCK(lock, forget_parent);

static int by_id(const void *left, const void *right)
{
    return ((const struct known_thread *)left)->id - ((const struct known_thread *)right)->id;
}

/* Without memory the thread stays unknown, and keeps its mask. */
static void add(pid_t id, bool may_have_inherited)
{
    if (known.count == known.capacity) {
        const size_t capacity = 2 * known.capacity + 16;
        struct known_thread *grown = realloc(known.threads, capacity * sizeof *grown);
        if (grown == NULL)
            return;
        known.threads = grown;
        known.capacity = capacity;
    }
    known.threads[known.count++] = (struct known_thread){id, may_have_inherited, true};
}

/* The folder has a link for each thread. 0 if it cannot be read. */
static nlink_t count_links(void)
{
    struct stat folder;
    if (fstat(known.folder, &folder) == 0 && folder.st_ino == known.folder_id.inode &&
        folder.st_dev == known.folder_id.device)
        return folder.st_nlink;
    known.folder = descriptor_above_streams(open("/proc/self/task", O_PATH | O_CLOEXEC));
    known.folder_id = descriptor_file(known.folder);
    return fstat(known.folder, &folder) == 0 ? folder.st_nlink : 0;
}

/* Listing takes some microseconds, so a recent list is kept while the number of threads stays. */
static bool list_is_stale(void)
{
    const nlink_t links = count_links();
    const int64_t now = clock_now_ns();
    if (links == 0 || (links == known.listed_links && now - known.listed_ns < BUSY_POLL_NS))
        return false;
    known.listed_links = links;
    known.listed_ns = now;
    return true;
}

static void list_threads(void)
{
    DIR *list = list_is_stale() ? process_open_list(getpid(), "task") : NULL;
    if (list == NULL)
        return;
    const size_t before = known.count;
    for (size_t i = 0; i < before; i++)
        known.threads[i].is_alive = false;
    if (before > 0)
        qsort(known.threads, before, sizeof *known.threads, by_id);
    for (int id; (id = process_next_in_list(list)) >= 0;) {
        const struct known_thread key = {.id = id};
        struct known_thread *found =
            before > 0 ? bsearch(&key, known.threads, before, sizeof key, by_id) : NULL;
        if (found != NULL)
            found->is_alive = true;
        else
            add(id, true);
    }
    process_close_list(list);
    size_t kept = 0;
    for (size_t i = 0; i < known.count; i++)
        if (known.threads[i].is_alive)
            known.threads[kept++] = known.threads[i];
    known.count = kept;
}

static const struct machine *real_machine(void)
{
    const struct machine *machine = NULL;
    return machine_of_process(&machine) == CLAIM_OK && !machine->simulated ? machine : NULL;
}

void inherited_masks_add_place(void)
{
    if (real_machine() == NULL)
        return;
    process_lock(&lock);
    if (known.places++ == 0) {
        list_threads();
        for (size_t i = 0; i < known.count; i++)
            known.threads[i].may_have_inherited = false;
    }
    process_unlock(&lock);
}

void inherited_masks_remove_place(unsigned tile, bool (*is_held)(unsigned core))
{
    static unsigned free_cores[MACHINE_MAX_CPUS]; /* scratch, under the lock */
    const struct machine *machine = real_machine();
    if (machine == NULL)
        return;
    process_lock(&lock);
    known.places--;
    list_threads();
    size_t count = 0;
    for (unsigned i = 0; i < machine->tiles[tile].core_count; i++)
        if (!is_held(machine->tiles[tile].cores[i]))
            free_cores[count++] = machine->tiles[tile].cores[i];
    bool widened = false;
    for (size_t i = 0; i < known.count; i++)
        if (known.threads[i].may_have_inherited)
            widened |= affinity_widen_if_within(known.threads[i].id, free_cores, count);
    process_unlock(&lock);
    if (widened)
        affinity_mend(); /* one may have been a worker that is too new to be exempt */
}

void inherited_masks_exempt_self(void)
{
    if (real_machine() == NULL)
        return;
    const pid_t id = linux_gettid();
    process_lock(&lock);
    size_t i = 0;
    while (i < known.count && known.threads[i].id != id)
        i++;
    if (i < known.count)
        known.threads[i].may_have_inherited = false;
    else
        add(id, false);
    process_unlock(&lock);
}
