/* The descendants of this process and their threads, as /proc shows them. Not thread-safe.
 *
 * A sample costs one read for each thread that has not run since the last, as descriptors are kept.
 * What cannot be read, or finds no memory, is left out until a later sample. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

enum thread_file {
    THREAD_SCHEDSTAT,
    THREAD_STAT,
    THREAD_CHILDREN,
    THREAD_IO,
    THREAD_SYSCALL,
    THREAD_FILE_COUNT
};

struct tree_thread {
    TAILQ_ENTRY(tree_thread) link;
    struct tree_process *process;
    pid_t tid;
    bool runnable, was_runnable; /* at this sample, and at the one before */
    bool active;                 /* runnable for more than a moment */
    bool paused;                 /* by this process, and so taken for runnable */
    bool seen_outside_kernel;    /* since it last slept, other than on a futex */
    uint64_t kernel_ticks;       /* that it has run since it was last seen outside the kernel */

    /* For pause.c: read and write calls so far, and until when another one is likely. */
    uint64_t io_calls, io_bytes;
    int64_t io_until_ns;
    /* For masks.c: both NULL unless it has been moved. */
    hwloc_cpuset_t own_mask, given_mask;
    bool mask_seen;

    int files[THREAD_FILE_COUNT];
    bool is_new;
    uint64_t demand_ns, user_ticks, system_ticks;
};

struct tree_process {
    TAILQ_ENTRY(tree_process) link;
    TAILQ_HEAD(, tree_thread) threads;
    struct tree_process *parent; /* the nearest ancestor that lives; NULL for this process */
    pid_t pid;
    unsigned thread_count;
    uint64_t stack_address; /* changes with an exec */
    uint64_t mapped_bytes;

    /* For traits.c. */
    unsigned traits;
    uint64_t traits_stack_address, traits_mapped_bytes;
    int64_t traits_due_ns, traits_interval_ns;

    bool threads_changed;
    int64_t own_ns, reaped_ns;
};

struct tree {
    TAILQ_HEAD(, tree_process) processes; /* each after its ancestors */
    int64_t cpu_time_ns;                  /* never falls, and includes those that have ended */
    int64_t sampled_ns;

    pid_t ignored;
    int own_children, descriptor_limit;
    unsigned char *known_threads; /* a bit for each id */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `thread`. */
#define TREE_FOREACH_THREAD(thread, tree)                                                          \
    for (struct tree_process *process_ = TAILQ_FIRST(&(tree)->processes); process_ != NULL;        \
         process_ = TAILQ_NEXT(process_, link))                                                    \
        for (struct tree_thread *thread = TAILQ_FIRST(&process_->threads); (thread) != NULL;       \
             (thread) = TAILQ_NEXT(thread, link))
/* NOLINTEND(bugprone-macro-parentheses) */

/* `ignored` is a child that does not count. Makes no system call. */
void tree_init(struct tree *tree, pid_t ignored);
void tree_finish(struct tree *tree);

/* Children count if the main thread started them. The first call raises the limit on descriptors.
 * Finds nothing if /proc is missing, or is that of another pid namespace. */
void tree_sample(struct tree *tree);

/* After a break in sampling: treat every thread as new. */
void tree_forget_states(struct tree *tree);

/* Whether it is runnable at this moment. */
bool tree_thread_runs(const struct tree *tree, struct tree_thread *thread);

/* The start of one of its files, as a string. False if it cannot be read. */
bool tree_thread_read(const struct tree *tree, struct tree_thread *thread, enum thread_file file,
                      char *text, size_t size);
