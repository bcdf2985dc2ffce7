/* Which process another is waiting for through pipes, as far as /proc shows it to this user. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct pipe_search {
    /* Whether `pid` does nothing until a request in line is met: then the waiter's pid, or else 0.
     * `waits_for_child` says that it is blocked in wait(). */
    pid_t (*waiter_behind)(const void *context, pid_t pid, bool waits_for_child);
    const void *context;
    unsigned scans_left; /* each reads the descriptors of every process */
};

/* The waiter for which `pid` is held up, or 0. That is so if one of its threads is blocked on a
 * pipe, none runs, naps or waits for a disk, and all processes at the other end are held up. */
pid_t pipes_find_waiter(struct pipe_search *search, pid_t pid);
