#include "os-shim/tree/tree.h"

#include "os-shim/process.h"
#include "os-shim/sleep.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ID_LIMIT = 1 << 22,     /* the kernel's PID_MAX_LIMIT */
    SPARE_DESCRIPTORS = 16, /* for folders, and a new connection to the manager */
};

static bool is_known(const struct tree *tree, pid_t id)
{
    return id <= 0 || id >= ID_LIMIT || id == tree->ignored ||
           (tree->known_threads[id / CHAR_BIT] >> id % CHAR_BIT & 1);
}

static void toggle_known(struct tree *tree, pid_t id)
{
    tree->known_threads[id / CHAR_BIT] ^= (unsigned char)(1U << id % CHAR_BIT);
}

static int open_file(const struct tree *tree, struct tree_thread *thread, enum thread_file file)
{
    static const char *const names[] = {"schedstat", "stat", "children", "io", "syscall"};
    if (thread->files[file] >= 0)
        return thread->files[file];
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/%s", thread->process->pid, thread->tid,
                   names[file]);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < tree->descriptor_limit)
        thread->files[file] = descriptor;
    return descriptor;
}

static void close_unless_kept(const struct tree *tree, int descriptor)
{
    if (descriptor >= tree->descriptor_limit)
        close(descriptor);
}

bool tree_thread_read(const struct tree *tree, struct tree_thread *thread, enum thread_file file,
                      char *text, size_t size)
{
    const int descriptor = open_file(tree, thread, file);
    const ssize_t length = descriptor >= 0 ? pread(descriptor, text, size - 1, 0) : -1;
    close_unless_kept(tree, descriptor);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static void add_thread(struct tree *tree, struct tree_process *process, pid_t tid)
{
    struct tree_thread *thread = is_known(tree, tid) ? NULL : malloc(sizeof *thread);
    if (thread == NULL)
        return;
    *thread = (struct tree_thread){
        .process = process, .tid = tid, .is_new = true, .files = {-1, -1, -1, -1, -1}};
    TAILQ_INSERT_TAIL(&process->threads, thread, link);
    process->thread_count++;
    toggle_known(tree, tid);
}

static void remove_thread(struct tree *tree, struct tree_thread *thread)
{
    for (int file = 0; file < THREAD_FILE_COUNT; file++)
        if (thread->files[file] >= 0)
            close(thread->files[file]);
    toggle_known(tree, thread->tid);
    TAILQ_REMOVE(&thread->process->threads, thread, link);
    thread->process->thread_count--;
    thread->process->threads_changed = true;
    hwloc_bitmap_free(thread->own_mask);
    hwloc_bitmap_free(thread->given_mask);
    free(thread);
}

static void add_process(struct tree *tree, struct tree_process *parent, pid_t pid)
{
    struct tree_process *process = is_known(tree, pid) ? NULL : calloc(1, sizeof *process);
    if (process == NULL)
        return;
    process->pid = pid;
    process->parent = parent;
    TAILQ_INIT(&process->threads);
    TAILQ_INSERT_TAIL(&tree->processes, process, link);
    add_thread(tree, process, pid);
}

static void remove_process(struct tree *tree, struct tree_process *process)
{
    for (struct tree_process *later = process; (later = TAILQ_NEXT(later, link)) != NULL;)
        if (later->parent == process)
            later->parent = process->parent;
    TAILQ_REMOVE(&tree->processes, process, link);
    free(process);
}

/* The file has a space after each number. */
static void add_children(struct tree *tree, struct tree_process *parent, int descriptor)
{
    char text[4096];
    pid_t pid = 0;
    for (ssize_t at = 0, length; (length = pread(descriptor, text, sizeof text, at)) > 0;
         at += length)
        for (ssize_t i = 0; i < length; i++) {
            if (text[i] == ' ')
                add_process(tree, parent, pid);
            pid = text[i] == ' ' || pid >= ID_LIMIT ? 0 : 10 * pid + (text[i] - '0');
        }
}

static void add_threads(struct tree *tree, struct tree_process *process)
{
    DIR *list = process_open_list(process->pid, "task");
    if (list == NULL)
        return;
    for (pid_t tid; (tid = process_next_in_list(list)) >= 0;)
        add_thread(tree, process, tid);
    process_close_list(list);
    process->threads_changed = false;
}

/* Threads that wait for each other do so on a futex, which a pause does not disturb. */
static bool sleeps_in_other_call(const struct tree *tree, struct tree_thread *thread)
{
    char text[16];
    if (!tree_thread_read(tree, thread, THREAD_SYSCALL, text, sizeof text))
        return true;
    return strncmp(text, "running", strlen("running")) != 0 && strtol(text, NULL, 10) != SYS_futex;
}

/* Returns the letter of its state, or 0 if it has gone. */
static char read_stat(const struct tree *tree, struct tree_thread *thread)
{
    char text[1024];
    tree_thread_read(tree, thread, THREAD_STAT, text, sizeof text);
    uint64_t fields[STAT_FIELDS];
    const char state = process_parse_stat(text, fields);
    if (state == 0)
        return 0;

    thread->kernel_ticks += fields[STAT_SYSTEM_TIME] - thread->system_ticks;
    if (fields[STAT_USER_TIME] != thread->user_ticks) {
        thread->kernel_ticks = 0;
        thread->seen_outside_kernel = true;
    }
    if (thread->is_new ||
        (state == 'S' && thread->seen_outside_kernel && sleeps_in_other_call(tree, thread)))
        thread->seen_outside_kernel = false;
    thread->user_ticks = fields[STAT_USER_TIME];
    thread->system_ticks = fields[STAT_SYSTEM_TIME];

    struct tree_process *process = thread->process;
    process->threads_changed |= fields[STAT_THREADS] != process->thread_count;
    process->reaped_ns =
        (int64_t)(fields[STAT_REAPED_USER_TIME] + fields[STAT_REAPED_SYSTEM_TIME]) *
        (SECONDS / sysconf(_SC_CLK_TCK));
    if (fields[STAT_MAPPED_BYTES] != 0) { /* or the thread is ending */
        process->mapped_bytes = fields[STAT_MAPPED_BYTES];
        process->stack_address = fields[STAT_STACK_ADDRESS];
    }
    return state;
}

bool tree_thread_runs(const struct tree *tree, struct tree_thread *thread)
{
    return read_stat(tree, thread) == 'R';
}

/* The time that it has run or waited for a CPU; 0 if the kernel does not tell. */
static uint64_t read_demand(const struct tree *tree, struct tree_thread *thread)
{
    char text[96], *rest;
    tree_thread_read(tree, thread, THREAD_SCHEDSTAT, text, sizeof text);
    const uint64_t running = strtoull(text, &rest, 10);
    return running + strtoull(rest, NULL, 10);
}

/* Returns whether it may have run. One that has gone is removed. */
static bool sample_thread(struct tree *tree, struct tree_thread *thread, int64_t interval_ns)
{
    if (thread->paused)
        return false;
    const uint64_t demand = read_demand(tree, thread), grown = demand - thread->demand_ns;
    thread->demand_ns = demand;
    thread->was_runnable = thread->runnable;
    if (demand != 0 && grown == 0 && !thread->runnable && !thread->is_new) {
        thread->active = false;
        return false;
    }
    const char state = read_stat(tree, thread);
    if (state == 0) {
        remove_thread(tree, thread);
        return true;
    }
    /* The kernel updates the demand only at ticks and context switches, so the state counts too. */
    thread->runnable = state == 'R';
    thread->active = thread->is_new ? thread->runnable
                                    : (thread->runnable && thread->was_runnable) ||
                                          (state != 'Z' && grown >= (uint64_t)interval_ns / 2);
    thread->is_new = false;
    const int children = open_file(tree, thread, THREAD_CHILDREN);
    add_children(tree, thread->process, children);
    close_unless_kept(tree, children);
    return true;
}

/* Returns the CPU time that it has used since the last sample. */
static int64_t sample_process(struct tree *tree, struct tree_process *process, int64_t interval_ns)
{
    bool ran = false;
    struct tree_thread *thread, *next;
    for (thread = TAILQ_FIRST(&process->threads); thread != NULL; thread = next) {
        next = TAILQ_NEXT(thread, link);
        ran |= sample_thread(tree, thread, interval_ns);
    }
    if (process->threads_changed && process->thread_count > 0) {
        add_threads(tree, process);
        for (thread = TAILQ_FIRST(&process->threads); thread != NULL; thread = next) {
            next = TAILQ_NEXT(thread, link);
            if (thread->is_new)
                sample_thread(tree, thread, interval_ns);
        }
    }
    const int64_t before = process->own_ns, used = ran ? process_cpu_ns(process->pid) : -1;
    if (used >= 0)
        process->own_ns = used;
    return process->own_ns - before;
}

static int64_t own_reaped_ns(void)
{
    struct rusage used = {0};
    getrusage(RUSAGE_CHILDREN, &used);
    return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECONDS +
           (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000;
}

static bool start(struct tree *tree)
{
    if (!process_ids_match_proc())
        return false;
    if (tree->known_threads == NULL && !(tree->known_threads = calloc(ID_LIMIT / CHAR_BIT, 1)))
        return false;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    tree->descriptor_limit = MAX((int)MIN(limit.rlim_cur, INT_MAX) - SPARE_DESCRIPTORS, 0);
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    tree->own_children = open(path, O_RDONLY | O_CLOEXEC);
    return tree->own_children >= 0;
}

void tree_sample(struct tree *tree)
{
    const int64_t now = clock_now_ns(), interval = now - tree->sampled_ns;
    tree->sampled_ns = now;
    if (tree->own_children < 0 && !start(tree))
        return;
    add_children(tree, NULL, tree->own_children);
    /* `sum` misses processes that ended and were not waited for, and `growth` misses those that
     * lived only between two samples. So take the larger total. */
    int64_t sum = own_reaped_ns(), growth = 0;
    for (struct tree_process *process = TAILQ_FIRST(&tree->processes), *next; process != NULL;
         process = next) {
        growth += sample_process(tree, process, interval);
        next = TAILQ_NEXT(process, link);
        if (process->thread_count == 0)
            remove_process(tree, process);
        else
            sum += process->own_ns + process->reaped_ns;
    }
    tree->cpu_time_ns = MAX(sum, tree->cpu_time_ns + MAX(growth, 0));
}

void tree_forget_states(struct tree *tree)
{
    TREE_FOREACH_THREAD (thread, tree) {
        thread->is_new = true;
        thread->runnable = false;
    }
}

void tree_init(struct tree *tree, pid_t ignored)
{
    *tree = (struct tree){.ignored = ignored, .own_children = -1};
    TAILQ_INIT(&tree->processes);
}

void tree_finish(struct tree *tree)
{
    for (struct tree_process *process; (process = TAILQ_FIRST(&tree->processes)) != NULL;) {
        for (struct tree_thread *thread = TAILQ_FIRST(&process->threads), *next; thread != NULL;
             thread = next) {
            next = TAILQ_NEXT(thread, link);
            remove_thread(tree, thread);
        }
        TAILQ_REMOVE(&tree->processes, process, link);
        free(process);
    }
    if (tree->own_children >= 0)
        close(tree->own_children);
    free(tree->known_threads);
}
