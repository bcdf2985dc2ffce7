#include "os-shim/tree/pause.h"

#include "os-shim/sleep.h"
#include "os-shim/timing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* The kernel counts a read or write only when it has ended. A thread that makes large calls is
 * probably inside the next one, so after each it is not paused for a second for each megabyte. */
#define IO_WAIT_NS_PER_BYTE 1000

/* A thread that spins on sched_yield() is seen outside the kernel more often than this. */
enum { MOST_KERNEL_TICKS = 2 };

static uint64_t field(const char *text, const char *name)
{
    const char *at = strstr(text, name);
    return at != NULL ? strtoull(at + strlen(name), NULL, 10) : 0;
}

/* False if it has read or written since the last call, or if that cannot be told. */
static bool is_quiet(const struct tree *tree, struct tree_thread *thread)
{
    char text[256];
    if (!tree_thread_read(tree, thread, THREAD_IO, text, sizeof text))
        return false;
    const uint64_t calls = field(text, "syscr:") + field(text, "syscw:"),
                   bytes = field(text, "rchar:") + field(text, "wchar:");
    if (calls == thread->io_calls)
        return true;
    const uint64_t size = (bytes - thread->io_bytes) / (calls - thread->io_calls);
    const uint64_t wait =
        MIN(size, (uint64_t)LONGEST_IO_NS / IO_WAIT_NS_PER_BYTE) * IO_WAIT_NS_PER_BYTE;
    thread->io_until_ns = MAX(thread->io_until_ns, clock_now_ns() + (int64_t)wait);
    thread->io_calls = calls;
    thread->io_bytes = bytes;
    return false;
}

void pause_observe(const struct tree *tree, struct tree_thread *thread)
{
    if (!thread->paused)
        is_quiet(tree, thread);
}

static bool is_safe_to_pause(const struct tree *tree, struct tree_thread *thread)
{
    /* Compare with the last sample, not the clock, so that a sample has come since the wait
     * ended. */
    return thread->active && thread->io_until_ns < tree->sampled_ns && is_quiet(tree, thread) &&
           tree_thread_runs(tree, thread) && thread->seen_outside_kernel &&
           thread->kernel_ticks <= MOST_KERNEL_TICKS;
}

static void seize(struct pause *pause, struct tree_thread *thread)
{
    if (ptrace(PTRACE_SEIZE, thread->tid, 0, 0) != 0)
        return;
    /* A thread that has just made an exec goes by the id of its process. */
    const pid_t pid = thread->process->pid;
    const pid_t id = ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) == 0 ? thread->tid : pid;
    if (id != thread->tid)
        ptrace(PTRACE_INTERRUPT, id, 0, 0);
    pause->seized[pause->count] = (struct seized){id, id == pid};
    atomic_signal_fence(memory_order_seq_cst); /* for reap_seized() */
    pause->count++;
    pause->holding = thread->paused = true;
}

/* PTRACE_SEIZE waits for an exec in that process to end, and the exec waits until its other threads
 * have been reaped, which for those already seized falls to us. Only a handler can do that then. */
static const struct pause *_Atomic seizing;

static void reap_seized(int signal)
{
    (void)signal;
    const int error = errno;
    const struct pause *pause = seizing;
    siginfo_t event;
    for (size_t i = 0; i < pause->count; i++)
        if (!pause->seized[i].is_first)
            waitid(P_PID, (id_t)pause->seized[i].id, &event, WEXITED | WNOHANG | __WALL);
    errno = error;
}

static void seize_all(struct pause *pause, const struct tree *tree,
                      bool (*is_chosen)(const struct tree_process *process), size_t *left)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGCHLD);
    struct sigaction before;
    seizing = pause;
    sigaction(SIGCHLD,
              &(struct sigaction){.sa_handler = reap_seized, .sa_flags = SA_NOCLDSTOP | SA_RESTART},
              &before);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    TREE_FOREACH_THREAD (thread, tree)
        if (thread->runnable && !thread->paused && is_chosen(thread->process) &&
            is_safe_to_pause(tree, thread)) {
            seize(pause, thread);
            *left -= thread->paused;
        }
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    sigaction(SIGCHLD, &before, NULL);
    (void)raise(SIGCHLD); /* in place of those that were taken or never sent */
}

bool pause_threads(struct pause *pause, const struct tree *tree,
                   bool (*is_chosen)(const struct tree_process *process))
{
    size_t left = 0;
    TREE_FOREACH_THREAD (thread, tree)
        left += thread->runnable && !thread->paused && is_chosen(thread->process);
    struct seized *grown =
        left > 0 ? reallocarray(pause->seized, pause->count + left, sizeof *grown) : NULL;
    if (grown != NULL) {
        pause->seized = grown;
        seize_all(pause, tree, is_chosen, &left);
    }
    return left == 0;
}

/* PTRACE_INTERRUPT is the only request that works on a traced thread whether or not it has
 * stopped. */
static bool is_traced(pid_t id)
{
    return ptrace(PTRACE_INTERRUPT, id, 0, 0) == 0;
}

/* Delivers the signal that the thread was about to take, if any. Fails unless the thread has
 * stopped. */
static bool detach(pid_t id)
{
    siginfo_t stop;
    if (ptrace(PTRACE_GETSIGINFO, id, 0, &stop) != 0)
        return errno == EINVAL && ptrace(PTRACE_DETACH, id, 0, 0) == 0;
    const long signal = stop.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_signo;
    return ptrace(PTRACE_DETACH, id, 0, signal) == 0;
}

void pause_release(struct pause *pause, struct tree *tree)
{
    if (pause->holding)
        TREE_FOREACH_THREAD (thread, tree)
            thread->paused = false;
    pause->holding = false;
    for (size_t i = pause->count; i-- > 0;)
        if (detach(pause->seized[i].id) || !is_traced(pause->seized[i].id))
            pause->seized[i] = pause->seized[--pause->count];
}

void pause_take_event(struct pause *pause, struct tree *tree, const siginfo_t *event)
{
    size_t at = 0;
    while (at < pause->count && pause->seized[at].id != event->si_pid)
        at++;
    const bool is_listed = at < pause->count;
    if (event->si_code == CLD_TRAPPED) {
        if (is_listed && pause->holding && event->si_status == (SIGTRAP | PTRACE_EVENT_STOP << 8))
            return;
        detach(event->si_pid);
    } else if (event->si_code == CLD_STOPPED || event->si_code == CLD_CONTINUED) {
        return;
    }
    if (!is_listed)
        return;
    pause->seized[at] = pause->seized[--pause->count];
    TREE_FOREACH_THREAD (thread, tree)
        thread->paused &= thread->tid != event->si_pid;
}

void pause_finish(struct pause *pause)
{
    free(pause->seized);
}
