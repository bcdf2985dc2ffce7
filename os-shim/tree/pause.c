#include "os-shim/tree/pause.h"

#include "os-shim/process.h"
#include "os-shim/sleep.h"
#include "os-shim/timing.h"
#include "os-shim/tree/cut_call.h"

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

/* The code of a stop by PTRACE_INTERRUPT. */
enum { PAUSED = SIGTRAP | PTRACE_EVENT_STOP << 8 };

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
    pause->seized[pause->count] = (struct seized){.id = id, .is_first = id == pid};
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
 * stopped. It would disturb one that is finishing a call. */
static bool is_traced(const struct seized *thread)
{
    if (thread->call == NULL)
        return ptrace(PTRACE_INTERRUPT, thread->id, 0, 0) == 0;
    char text[1024];
    return process_read_file(thread->id, "status", text, sizeof text) &&
           field(text, "TracerPid:") != 0;
}

static long signal_at_stop(pid_t id)
{
    siginfo_t stop;
    return ptrace(PTRACE_GETSIGINFO, id, 0, &stop) == 0 ? cut_call_signal_of(&stop) : 0;
}

/* Returns whether it has been detached, with the signal that it was about to take. It has not if
 * it has yet to stop, or to finish a call that the stop cut short. */
static bool let_go(struct seized *thread)
{
    siginfo_t stop;
    if (ptrace(PTRACE_GETSIGINFO, thread->id, 0, &stop) != 0)
        return errno == EINVAL && ptrace(PTRACE_DETACH, thread->id, 0, 0) == 0;
    if (thread->call != NULL ? cut_call_go_on(thread->call, &stop)
                             : stop.si_code == PAUSED && (thread->call = cut_call_mend(thread->id)))
        return false;
    return ptrace(PTRACE_DETACH, thread->id, 0, (long)cut_call_signal_of(&stop)) == 0;
}

static void forget(struct pause *pause, struct seized *thread)
{
    free(thread->call);
    *thread = pause->seized[--pause->count];
}

void pause_release(struct pause *pause, struct tree *tree)
{
    if (pause->holding)
        TREE_FOREACH_THREAD (thread, tree)
            thread->paused = false;
    pause->holding = false;
    for (size_t i = pause->count; i-- > 0;)
        if (let_go(&pause->seized[i]) || !is_traced(&pause->seized[i]))
            forget(pause, &pause->seized[i]);
}

void pause_take_event(struct pause *pause, struct tree *tree, const siginfo_t *event)
{
    size_t at = 0;
    while (at < pause->count && pause->seized[at].id != event->si_pid)
        at++;
    const bool is_trapped = event->si_code == CLD_TRAPPED;
    if (at == pause->count) {
        if (is_trapped) /* it has made an exec, and taken the id of its process */
            ptrace(PTRACE_DETACH, event->si_pid, 0, signal_at_stop(event->si_pid));
        return;
    }
    struct seized *seized = &pause->seized[at];
    const bool stays = pause->holding && seized->call == NULL && event->si_status == PAUSED;
    if (is_trapped ? stays || !let_go(seized)
                   : event->si_code == CLD_STOPPED || event->si_code == CLD_CONTINUED)
        return;
    forget(pause, seized);
    TREE_FOREACH_THREAD (thread, tree)
        thread->paused &= thread->tid != event->si_pid;
}

void pause_finish(struct pause *pause)
{
    while (pause->count > 0) {
        struct seized *thread = &pause->seized[pause->count - 1];
        siginfo_t event;
        if (thread->call != NULL)
            cut_call_abandon(thread->call);
        if (thread->call == NULL || !is_traced(thread) ||
            waitid(P_PID, (id_t)thread->id, &event, WSTOPPED | WEXITED | __WALL) != 0 ||
            let_go(thread))
            forget(pause, thread);
    }
    free(pause->seized);
}
