#include "os-shim/tree/cut_call.h"

#include "os-shim/process.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/user.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { AT_SYSTEM_CALL = SIGTRAP | 0x80 };

int cut_call_signal_of(const siginfo_t *stop)
{
    const bool is_trap = stop->si_code >> 8 == PTRACE_EVENT_STOP ||
                         (stop->si_signo == SIGTRAP && stop->si_code == AT_SYSTEM_CALL);
    return is_trap ? 0 : stop->si_signo;
}

#ifdef __x86_64__

/* The kernel's own numbers, which no header of the C library has. */
enum {
    RESTART_FIRST = 512,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_LAST = 516,
    MOST_BYTES = 0x7ffff000, /* in one transfer */
    MEMORY_DEVICES = 1,      /* the major number of /dev/zero and /dev/urandom */
    KERNEL_LOG = 11,         /* the minor number of /dev/kmsg, which gives a line a read */
    CALL_IO_URING_ENTER = 426,
    CALL_EPOLL_PWAIT2 = 441,
    SYSCALL_INSTRUCTION = 0x050f,
    SYSCALL_INSTRUCTION_BYTES = 2,
};

typedef struct user_regs_struct registers;

struct cut_call {
    pid_t thread;
    registers own;  /* the thread's, with the count so far as the result */
    bool is_inside; /* the call for a piece has been entered */
    bool is_abandoned;
};

/* 0 if it cannot be read. */
static uint64_t peek(const struct cut_call *call, uint64_t address)
{
    uint64_t word = 0;
    syscall(SYS_ptrace, PTRACE_PEEKDATA, call->thread, address, &word);
    return word;
}

/* Those that have done nothing when they fail with EINTR, unlike close(). */
static bool can_start_again(uint64_t number)
{
    static const uint64_t calls[] = {
        SYS_epoll_wait,      SYS_epoll_pwait,  CALL_EPOLL_PWAIT2,   SYS_semop,    SYS_semtimedop,
        SYS_rt_sigtimedwait, SYS_io_getevents, CALL_IO_URING_ENTER, SYS_accept,   SYS_accept4,
        SYS_connect,         SYS_read,         SYS_readv,           SYS_recvfrom, SYS_recvmsg,
        SYS_recvmmsg,        SYS_write,        SYS_writev,          SYS_sendto,   SYS_sendmsg,
        SYS_sendmmsg,        SYS_sendfile,     SYS_splice,
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (calls[i] == number)
            return true;
    return false;
}

static bool waits_for_all(const char *socket, uint64_t flags)
{
    char protocol[32] = "";
    return (flags & (MSG_WAITALL | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) == MSG_WAITALL &&
           getxattr(socket, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           (strncmp(protocol, "TCP", strlen("TCP")) == 0 || strcmp(protocol, "UNIX-STREAM") == 0);
}

/* Whether the call would have gone on without the stop. A read of a pipe, say, would not. */
static bool would_go_on(const struct cut_call *call)
{
    const registers *own = &call->own;
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", call->thread, (int)own->rdi);
    struct stat file;
    switch (own->orig_rax) {
    case SYS_getrandom:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_copy_file_range:
        return true;
    case SYS_sendfile: /* it returns once a pipe is full, and its caller may be the reader */
        return stat(path, &file) == 0 && !S_ISFIFO(file.st_mode);
    case SYS_write:
    case SYS_writev:
        return stat(path, &file) == 0 && !S_ISREG(file.st_mode);
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
        return stat(path, &file) == 0 && S_ISCHR(file.st_mode) &&
               major(file.st_rdev) == MEMORY_DEVICES && minor(file.st_rdev) != KERNEL_LOG;
    case SYS_recvfrom:
        return waits_for_all(path, own->r10);
    case SYS_recvmsg:
        return peek(call, own->rsi + offsetof(struct msghdr, msg_control)) == 0 &&
               waits_for_all(path, own->rdx);
    default:
        return false;
    }
}

/* Both move a buffer's address and length past the count so far. */
static void skip_in_buffer(const struct cut_call *call, unsigned long long *address,
                           unsigned long long *length)
{
    *address += call->own.rax;
    *length -= call->own.rax;
}

static void skip_in_vector(const struct cut_call *call, uint64_t vector, uint64_t count,
                           registers *piece)
{
    uint64_t skipped = call->own.rax;
    for (piece->rdx = 0; piece->rdx == 0 && count > 0; count--, vector += sizeof(struct iovec)) {
        const uint64_t length = peek(call, vector + offsetof(struct iovec, iov_len));
        if (length > skipped) {
            piece->rsi = peek(call, vector + offsetof(struct iovec, iov_base)) + skipped;
            piece->rdx = length - skipped;
        }
        skipped -= MIN(skipped, length);
    }
}

/* Makes `piece` a call for what is left of one buffer. Returns the register with its length. */
static unsigned long long *plan_piece(const struct cut_call *call, registers *piece)
{
    const registers *own = &call->own;
    piece->rax = own->orig_rax;
    switch (own->orig_rax) {
    case SYS_getrandom:
        skip_in_buffer(call, &piece->rdi, &piece->rsi);
        return &piece->rsi;
    case SYS_sendfile:
        piece->r10 -= own->rax;
        return &piece->r10;
    case SYS_copy_file_range:
        piece->r8 -= own->rax;
        return &piece->r8;
    case SYS_readv:
    case SYS_preadv:
    case SYS_writev:
        piece->rax = own->orig_rax == SYS_writev ? SYS_write : SYS_read;
        skip_in_vector(call, own->rsi, own->rdx, piece);
        return &piece->rdx;
    case SYS_sendmsg:
    case SYS_recvmsg:
        piece->rax = own->orig_rax == SYS_sendmsg ? SYS_sendto : SYS_recvfrom;
        piece->r10 = own->rdx;
        piece->r8 = piece->r9 = 0;
        skip_in_vector(call, peek(call, own->rsi + offsetof(struct msghdr, msg_iov)),
                       peek(call, own->rsi + offsetof(struct msghdr, msg_iovlen)), piece);
        return &piece->rdx;
    default:
        skip_in_buffer(call, &piece->rsi, &piece->rdx);
        return &piece->rdx;
    }
}

/* False if nothing is left. */
static bool start_piece(const struct cut_call *call)
{
    registers piece = call->own;
    unsigned long long *length = plan_piece(call, &piece);
    *length = MIN(*length, MOST_BYTES - call->own.rax);
    piece.rip -= SYSCALL_INSTRUCTION_BYTES;
    piece.orig_rax = UINT64_MAX; /* it is in no call, so the kernel restarts none */
    /* If this process were to die now, the thread would get a count that is too low. */
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    return *length > 0 && ptrace(PTRACE_SETOPTIONS, call->thread, 0, options) == 0 &&
           ptrace(PTRACE_SETREGS, call->thread, 0, &piece) == 0 &&
           ptrace(PTRACE_SYSCALL, call->thread, 0, 0) == 0;
}

struct cut_call *cut_call_mend(pid_t thread)
{
    struct cut_call found = {.thread = thread};
    registers *own = &found.own;
    /* 32-bit calls have other numbers, and another instruction. */
    if (ptrace(PTRACE_GETREGS, thread, 0, own) != 0 || (int64_t)own->orig_rax < 0 ||
        (uint16_t)peek(&found, own->rip - SYSCALL_INSTRUCTION_BYTES) != SYSCALL_INSTRUCTION)
        return NULL;
    if ((int64_t)own->rax == -EINTR && can_start_again(own->orig_rax)) {
        own->rax = (uint64_t)-RESTART_UNLESS_HANDLED;
        ptrace(PTRACE_SETREGS, thread, 0, own);
    }
    struct cut_call *call =
        (int64_t)own->rax > 0 && would_go_on(&found) ? malloc(sizeof *call) : NULL;
    if (call != NULL && start_piece(&found))
        return memcpy(call, &found, sizeof found);
    free(call);
    return NULL;
}

static bool is_handled(pid_t thread, int signal)
{
    char text[4096];
    const char *at =
        process_read_file(thread, "status", text, sizeof text) ? strstr(text, "SigCgt:") : NULL;
    return at == NULL || (strtoull(at + strlen("SigCgt:"), NULL, 16) >> (signal - 1) & 1);
}

/* Adds the piece to the count. False if it has met an error, or the end of its input. */
static bool end_piece(struct cut_call *call)
{
    registers piece;
    if (ptrace(PTRACE_GETREGS, call->thread, 0, &piece) != 0)
        return false;
    const int64_t result = (int64_t)piece.rax;
    call->own.rax += (uint64_t)MAX(result, 0);
    return result > 0 || result == -EINTR || (-result >= RESTART_FIRST && -result <= RESTART_LAST);
}

bool cut_call_go_on(struct cut_call *call, const siginfo_t *stop)
{
    const long signal = cut_call_signal_of(stop);
    bool goes_on;
    if (signal == 0 && stop->si_code == AT_SYSTEM_CALL) {
        call->is_inside = !call->is_inside;
        goes_on = call->is_inside ? ptrace(PTRACE_SYSCALL, call->thread, 0, 0) == 0
                                  : end_piece(call) && !call->is_abandoned && start_piece(call);
    } else {
        goes_on =
            !call->is_abandoned &&
            (signal != 0 ? !is_handled(call->thread, (int)signal) : stop->si_signo == SIGTRAP) &&
            ptrace(PTRACE_SYSCALL, call->thread, 0, signal) == 0;
    }
    if (!goes_on)
        ptrace(PTRACE_SETREGS, call->thread, 0, &call->own);
    return goes_on;
}

void cut_call_abandon(struct cut_call *call)
{
    call->is_abandoned = true;
    ptrace(PTRACE_INTERRUPT, call->thread, 0, 0);
}

#else

struct cut_call *cut_call_mend(pid_t thread)
{
    (void)thread;
    return NULL;
}

bool cut_call_go_on(struct cut_call *call, const siginfo_t *stop)
{
    (void)call;
    (void)stop;
    return false;
}

void cut_call_abandon(struct cut_call *call)
{
    (void)call;
}

#endif
