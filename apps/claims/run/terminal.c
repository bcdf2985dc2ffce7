#include "apps/claims/run/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* Nothing tells a running process that fg has brought it to the foreground. */
enum { LOOK_US = 100000 };

static int terminal, ends[2];

/* With SIGTTIN blocked, a read in the background fails with EIO and stops nobody. */
static void *relay(__attribute__((unused)) void *argument)
{
    for (char text[PIPE_BUF];;) {
        const ssize_t got = read(terminal, text, sizeof text);
        if (got < 0 && (errno == EIO || errno == EAGAIN))
            usleep(LOOK_US);
        else if (got <= 0 || write(ends[1], text, (size_t)got) != got)
            break;
    }
    close(ends[1]);
    return NULL;
}

bool terminal_relay_input(void)
{
    if (tcgetpgrp(STDIN_FILENO) < 0)
        return true;
    terminal = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (terminal < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, relay, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return error == 0 && pthread_detach(thread) == 0 && dup2(ends[0], STDIN_FILENO) >= 0;
}
