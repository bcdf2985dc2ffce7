#include "os-shim/daemon.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child that execs always sends SIGCHLD, and any wait() of the host program can reap it. So a
 * go-between that never execs, and has no exit signal, starts the daemon and waits for it to
 * detach. Both share this process's memory, as in vfork(), and so make nothing but bare system
 * calls. */
enum { STACK_BYTES = 16 << 10 };

struct launch {
    _Alignas(max_align_t) char stacks[2][STACK_BYTES];
    const char *const *arguments, *const *environment;
    int error, wait_status;
};

/* glibc's clone() under its other name, which sanitizers do not take for a fork. */
int clone_directly(int (*run)(void *), void *stack, int flags, void *argument,
                   ...) __asm__("__clone");

#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

UNINSTRUMENTED static int become_daemon(void *argument)
{
    struct launch *launch = argument;
    syscall(SYS_setsid);
    syscall(SYS_execve, launch->arguments[0], launch->arguments, launch->environment);
    launch->error = errno;
    return EXIT_FAILURE;
}

UNINSTRUMENTED static int go_between(void *argument)
{
    struct launch *launch = argument;
    const int child = clone_directly(become_daemon, launch->stacks[1] + STACK_BYTES,
                                     CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    if (child < 0)
        launch->error = errno;
    else
        syscall(SYS_wait4, child, &launch->wait_status, 0, NULL);
    return EXIT_SUCCESS;
}

int daemon_launch(const char *const *arguments, const char *const *environment, int *wait_status)
{
    struct launch *launch = calloc(1, sizeof *launch);
    if (launch == NULL)
        return ENOMEM;
    launch->arguments = arguments;
    launch->environment = environment;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int child =
        clone_directly(go_between, launch->stacks[0] + STACK_BYTES, CLONE_VM | CLONE_VFORK, launch);
    if (child < 0)
        launch->error = errno;
    else
        waitpid(child, NULL, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    const int error = launch->error;
    *wait_status = launch->wait_status;
    free(launch);
    return error;
}
