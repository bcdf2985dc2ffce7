#include "apps/claims/run/child.h"

#include "apps/claims/command.h"
#include "apps/claims/run/witness.h"
#include "os-shim/descriptor.h"
#include "os-shim/linux.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHELL_SIGNAL_STATUS = 128 };

void child_init(struct child *child)
{
    *child = (struct child){.signals = -1};
    DIR *list = opendir("/proc/self/fd");
    if (list == NULL)
        return;
    for (const struct dirent *item; (item = readdir(list)) != NULL;) {
        const int descriptor = (int)strtol(item->d_name, NULL, 10);
        if (descriptor <= STDERR_FILENO || descriptor == dirfd(list))
            continue;
        int *grown = reallocarray(child->inherited, child->inherited_count + 1, sizeof *grown);
        if (grown == NULL)
            break;
        child->inherited = grown;
        grown[child->inherited_count++] = descriptor;
    }
    closedir(list);
}

static void close_inherited(const struct child *child)
{
    for (size_t i = 0; i < child->inherited_count; i++)
        close(child->inherited[i]);
    const int null = descriptor_above_streams(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (dup2(null, stream) < 0)
            close(stream);
    close(null);
}

int child_start(struct child *child, const char *program, char *const *words)
{
    sigset_t all, mask;
    sigfillset(&all);
    child->signals = descriptor_above_streams(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
    int gate[2];
    if (child->signals < 0 || pipe2(gate, O_CLOEXEC) != 0)
        return errno;
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    struct sigaction on_child; /* if it is ignored, no status can be had */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    const pid_t parent = getpid();
    child->pid = fork();
    if (child->pid < 0)
        return errno;
    if (child->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) != 0 || getppid() != parent)
            (void)raise(SIGKILL);
        sigaction(SIGCHLD, &on_child, NULL);
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        execvp(program, words);
        _exit(command_cannot_run(words[0], errno));
    }
    /* Start the witness after the fork, so that each signal it gets reaches the child too, and
     * before the exec, so that it misses none that the command sends. */
    child->witness = witness_start(child->pid);
    close(gate[0]);
    close(gate[1]);
    close_inherited(child);
    return 0;
}

static bool stops(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* SIGCONT and the signals that stop cancel each other while they are pending, in the witness too.
 */
static bool is_superseded(int signal)
{
    sigset_t pending;
    sigpending(&pending);
    if (signal == SIGCONT)
        return sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
               sigismember(&pending, SIGTTOU);
    return stops(signal) && sigismember(&pending, SIGCONT);
}

static bool pass_signal(struct child *child, const struct signalfd_siginfo *info)
{
    const int signal = (int)info->ssi_signo;
    const pid_t sender = (pid_t)info->ssi_pid;
    if ((signal == SIGCHLD && info->ssi_code > 0) || sender == getpid() ||
        (sender != 0 && sender == witness_pid(child->witness)))
        return false;
    const bool has_own_group = getpgrp() == getpid() && getpgid(child->pid) == child->pid;
    /* A stop that was passed on may have reached the command after the group's SIGCONT. */
    const bool ends_own_stop = signal == SIGCONT && child->has_passed_stop && !has_own_group;
    if (witness_also_got(child->witness, signal, sender) && !ends_own_stop) {
        /* Started directly, the command would have led the group that got this signal. */
        if (has_own_group)
            kill(-child->pid, signal);
    } else if (is_superseded(signal)) {
        return false;
    } else if (sender == child->pid) {
        /* It is meant for the command's parent, as when a server says that it is ready. */
        if (getppid() > 1)
            kill(getppid(), signal);
    } else if (info->ssi_code == SI_QUEUE) {
        sigqueue(child->pid, signal, (union sigval){.sival_int = info->ssi_int});
    } else {
        kill(child->pid, signal);
        child->has_passed_stop = stops(signal) || (child->has_passed_stop && signal != SIGCONT);
    }
    return true;
}

bool child_pass_signals(struct child *child)
{
    bool any = false;
    for (struct signalfd_siginfo info; read(child->signals, &info, sizeof info) == sizeof info;)
        any |= pass_signal(child, &info);
    return any;
}

bool child_next_event(struct child *child, siginfo_t *event)
{
    event->si_pid = 0;
    if (waitid(P_ALL, 0, event, WEXITED | WSTOPPED | WCONTINUED | WNOHANG) != 0 ||
        event->si_pid == 0)
        return false;
    if (event->si_pid != child->pid || event->si_code == CLD_TRAPPED)
        return true;
    child->stop_signal = event->si_code == CLD_STOPPED ? event->si_status : 0;
    if (event->si_code != CLD_STOPPED && event->si_code != CLD_CONTINUED) {
        child->has_ended = true;
        child->end = *event;
    }
    return true;
}

static void take_by_default(int signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (is_superseded(signal))
        return;
    (void)raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

void child_follow_stop(struct child *child)
{
    witness_watch(child->witness, true);
    take_by_default(child->stop_signal);
    witness_watch(child->witness, false);
    child->stop_signal = 0;
}

void child_tell(const struct child *child, const char *message)
{
    const int process = linux_pidfd_open(child->pid);
    const int stream = linux_pidfd_getfd(process, STDERR_FILENO);
    if (stream >= 0 && descriptor_takes_a_line(stream))
        dprintf(stream, "claims: %s\n", message);
    close(stream);
    close(process);
}

void child_finish(struct child *child)
{
    witness_end(child->witness);
    if (child->signals >= 0)
        close(child->signals);
    free(child->inherited);
}

int child_follow_end(const struct child *child)
{
    if (child->end.si_code == CLD_EXITED)
        return child->end.si_status;
    prctl(PR_SET_DUMPABLE, 0); /* a core dump would replace the command's */
    take_by_default(child->end.si_status);
    return SHELL_SIGNAL_STATUS + child->end.si_status; /* the first process of a namespace */
}
