/* Reading and writing the memory of another process of the same kernel. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A process id from another host may name an unrelated process here. It names the right one if that
 * process has the same random secret at `address`. */
struct process_identity {
    char machine[HOST_NAME_MAX + 1];
    unsigned char secret[16];
    struct process_identity *address;
    pid_t pid; /* -1 if no secret could be made */
};

const struct process_identity *process_identity_of_self(void);

/* True if the identity came from a process whose memory this one may access under that pid. */
bool process_is_reachable(const struct process_identity *identity);

/* Copy from `near` here to `far` there if `writes`, or else the other way. */
bool process_copy(pid_t pid, void *near, void *far, size_t bytes, bool writes);
