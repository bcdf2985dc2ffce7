#include "apps/claims/run/witness.h"

#include "os-shim/process.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* How often either of the two looks whether a process that it depends on is stopped. */
#define LOOK_INTERVAL_NS 100000000

enum { STACK_BYTES = 16 << 10, KERNEL_SIGNAL_BYTES = 8 };

/* Besides these, `order` may be a signal to take. */
enum { ORDER_NONE = 0, ORDER_WATCH = NSIG };

struct witness {
    alignas(max_align_t) char stack[STACK_BYTES];
    pid_t pid, parent;
    _Atomic uint32_t order; /* sequentially consistent: it publishes all that follows */
    sigset_t wanted;
    siginfo_t taken;
    pid_t child; /* or 0 */
    char child_stat[32], parent_stat[32];
    _Atomic bool has_stopped_child; /* since the parent last took a SIGCONT */
};

/* The C library and sanitizers do not know of the witness, so it makes only bare system calls. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

/* glibc's clone() under its other name, which sanitizers do not take for a fork. */
int clone_directly(int (*run)(void *), void *stack, int flags, void *argument,
                   ...) __asm__("__clone");

/* The letter of the state, or 0 if it cannot be read. */
UNINSTRUMENTED static int state_in(const char *stat_path)
{
    char text[64]; /* the state follows the name, which has at most 15 bytes */
    const long file = syscall(SYS_openat, AT_FDCWD, stat_path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    long at = syscall(SYS_read, file, text, sizeof text) - 3;
    syscall(SYS_close, file);
    while (at >= 0 && text[at] != ')')
        at--;
    return at < 0 ? 0 : text[at + 2];
}

UNINSTRUMENTED static bool is_stopped(const char *stat_path)
{
    const int state = state_in(stat_path);
    return state == 0 || state == 'T' || state == 't';
}

/* The parent cannot catch SIGSTOP, and the kernel tells only its own parent of one. */
UNINSTRUMENTED static void pass_on_stop(struct witness *witness)
{
    if (witness->has_stopped_child || state_in(witness->parent_stat) != 'T' ||
        witness->order != ORDER_NONE || state_in(witness->child_stat) == 'T')
        return;
    witness->has_stopped_child = true;
    syscall(SYS_kill, witness->child, SIGSTOP);
}

/* `pkill -f "claims run"` would otherwise signal the witness and not the command. The other words
 * stay, so that a pattern which finds the command finds the witness too. */
UNINSTRUMENTED static void hide_first_words(void)
{
    char *at = program_invocation_name;
    for (int word = 0; word < 2; word++, at++)
        for (; *at != '\0'; at++)
            *at = '-';
}

UNINSTRUMENTED static int serve(void *argument)
{
    static const struct timespec no_time, interval = {.tv_nsec = LOOK_INTERVAL_NS};
    struct witness *witness = argument;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    syscall(SYS_prctl, PR_SET_NAME, "(signals)", 0, 0, 0);
    hide_first_words();
    while (syscall(SYS_getppid) == witness->parent) {
        const uint32_t order = witness->order;
        if (order == ORDER_NONE) {
            const bool looks = witness->child != 0;
            if (syscall(SYS_futex, &witness->order, FUTEX_WAIT, order, looks ? &interval : NULL) !=
                    0 &&
                looks)
                pass_on_stop(witness);
        } else if (order == ORDER_WATCH) {
            syscall(SYS_futex, &witness->order, FUTEX_WAIT, order, &interval);
            if (witness->order == ORDER_WATCH && !is_stopped(witness->child_stat))
                syscall(SYS_kill, witness->parent, SIGCONT);
        } else {
            syscall(SYS_rt_sigtimedwait, &witness->wanted, &witness->taken, &no_time,
                    KERNEL_SIGNAL_BYTES);
            witness->order = ORDER_NONE;
            syscall(SYS_futex, &witness->order, FUTEX_WAKE, 1);
        }
    }
    return EXIT_SUCCESS;
}

struct witness *witness_start(pid_t child)
{
    struct witness *witness =
        mmap(NULL, sizeof *witness, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (witness == MAP_FAILED)
        return NULL;
    witness->parent = getpid();
    witness->order = ORDER_NONE;
    witness->child = process_ids_match_proc() ? child : 0;
    (void)snprintf(witness->child_stat, sizeof witness->child_stat, "/proc/%d/stat", child);
    (void)snprintf(witness->parent_stat, sizeof witness->parent_stat, "/proc/%d/stat", getpid());
    witness->pid =
        clone_directly(serve, witness->stack + STACK_BYTES, CLONE_FILES | CLONE_FS, witness);
    if (witness->pid > 0)
        return witness;
    munmap(witness, sizeof *witness);
    return NULL;
}

void witness_end(struct witness *witness)
{
    if (witness == NULL)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, (int)__WCLONE);
    munmap(witness, sizeof *witness);
}

pid_t witness_pid(const struct witness *witness)
{
    return witness != NULL ? witness->pid : 0;
}

static void give_order(struct witness *witness, uint32_t order)
{
    witness->order = order;
    wake_sleepers(&witness->order, 1, WORD_SHARED);
}

/* False if it has been killed. One that SIGSTOP has stopped is continued. */
static bool can_answer(const struct witness *witness)
{
    siginfo_t event = {0};
    const int options = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | (int)__WCLONE;
    if (waitid(P_PID, (id_t)witness->pid, &event, options) != 0)
        return false;
    return event.si_pid == 0 || (event.si_code == CLD_STOPPED && kill(witness->pid, SIGCONT) == 0);
}

/* The kernel signals a group's newest member first. So if the signal went to the group, the witness
 * has it before this process does. */
bool witness_also_got(struct witness *witness, int signal, pid_t sender)
{
    if (witness == NULL)
        return false;
    sigemptyset(&witness->wanted);
    sigaddset(&witness->wanted, signal);
    witness->taken.si_signo = 0;
    give_order(witness, (uint32_t)signal);
    while (witness->order != ORDER_NONE && can_answer(witness))
        sleep_on(&witness->order, (uint32_t)signal, LOOK_INTERVAL_NS, WORD_SHARED);
    /* The witness may have stopped the child after that got the group's SIGCONT. */
    if (signal == SIGCONT && atomic_exchange(&witness->has_stopped_child, false))
        return false;
    return witness->taken.si_signo == signal && witness->taken.si_pid == sender;
}

void witness_watch(struct witness *witness, bool watches)
{
    if (witness != NULL && witness->child != 0)
        give_order(witness, watches ? ORDER_WATCH : ORDER_NONE);
}
