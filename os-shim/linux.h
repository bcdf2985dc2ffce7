/* The calls and constants of Linux that glibc 2.28 and its kernel headers lack. The numbers of
 * calls from 424 on are the same on every architecture that Claims runs on. */
#pragma once

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

enum {
    LINUX_PIDFD_SEND_SIGNAL = 424,
    LINUX_PIDFD_OPEN = 434,
    LINUX_CLOSE_RANGE = 436,
    LINUX_PIDFD_GETFD = 438,
    LINUX_MREMAP_DONTUNMAP = 4,
    LINUX_UDIAG_SHOW_UID = 0x40,
    LINUX_UNIX_DIAG_UID = 7,
};

static inline pid_t linux_gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static inline int linux_tgkill(pid_t pid, pid_t thread, int number)
{
    return (int)syscall(SYS_tgkill, pid, thread, number);
}

static inline int linux_pidfd_open(pid_t pid)
{
    return (int)syscall(LINUX_PIDFD_OPEN, pid, 0);
}

static inline int linux_pidfd_getfd(int pidfd, int descriptor)
{
    return (int)syscall(LINUX_PIDFD_GETFD, pidfd, descriptor, 0);
}

static inline int linux_pidfd_send_signal(int pidfd, int number)
{
    return (int)syscall(LINUX_PIDFD_SEND_SIGNAL, pidfd, number, NULL, 0);
}

/* One call does it from Linux 5.9 on. */
static inline void linux_closefrom(int first)
{
    if (syscall(LINUX_CLOSE_RANGE, first, ~0U, 0) != 0)
        for (int descriptor = getdtablesize() - 1; descriptor >= first; descriptor--)
            close(descriptor);
}

/* For the MEMBARRIER_CMD_ commands that take no argument. */
static inline int linux_membarrier(int command)
{
    return (int)syscall(SYS_membarrier, command, 0, 0);
}
