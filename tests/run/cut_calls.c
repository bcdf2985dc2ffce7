/* A thread that is stopped in the middle of a system call gets the result that it would have had.
 *
 * A child makes the call and blocks in it. Its second thread plays the other end, once the call has
 * been cut short. */
#include "os-shim/process.h"
#include "os-shim/tree/cut_call.h"
#include "os-shim/tree/pause.h"
#include "tests/interop/require.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 1 << 20, FIRST_PART = 1000, EXIT_SKIPPED = 77 };

static char sent[BYTES], received[BYTES];
static int near_end, far_end, gate[2];

/* The cut falls inside the second part, and an empty one follows. */
static struct msghdr *in_parts(void *buffer)
{
    char *bytes = buffer;
    static struct iovec parts[4];
    static struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
    parts[0] = (struct iovec){bytes, 7};
    parts[1] = (struct iovec){bytes + 7, BYTES / 2 - 7};
    parts[3] = (struct iovec){bytes + BYTES / 2, BYTES / 2};
    return &message;
}

static ssize_t by_write(void)
{
    return write(near_end, sent, BYTES);
}

static ssize_t by_writev(void)
{
    return writev(near_end, in_parts(sent)->msg_iov, 4);
}

static ssize_t by_send(void)
{
    return send(near_end, sent, BYTES, 0);
}

static ssize_t by_sendmsg(void)
{
    return sendmsg(near_end, in_parts(sent), 0);
}

static ssize_t by_sendfile(void)
{
    const int file = memfd_create("sent", MFD_CLOEXEC);
    REQUIRE(write(file, sent, BYTES) == BYTES);
    return sendfile(near_end, file, &(off_t){0}, BYTES);
}

static ssize_t by_recv(void)
{
    return recv(near_end, received, BYTES, MSG_WAITALL);
}

static ssize_t by_recvmsg(void)
{
    return recvmsg(near_end, in_parts(received), MSG_WAITALL);
}

static ssize_t after_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    const int set = epoll_create1(0);
    REQUIRE(read(near_end, received, BYTES) == FIRST_PART);
    REQUIRE(epoll_ctl(set, EPOLL_CTL_ADD, near_end, &event) == 0);
    REQUIRE(epoll_wait(set, &event, 1, -1) == 1);
    return FIRST_PART + recv(near_end, received + FIRST_PART, BYTES - FIRST_PART, MSG_WAITALL);
}

struct trial {
    ssize_t (*call)(void);
    bool receives;
    int signal;        /* that comes while the rest is under way. SIGUSR1 has a handler */
    bool is_abandoned; /* by a tracer that has to end */
};

static void *play_far_end(void *argument)
{
    const struct trial *trial = argument;
    REQUIRE(read(gate[0], &(char){0}, 1) == 1);
    const ssize_t count = trial->receives ? write(far_end, sent + FIRST_PART, BYTES - FIRST_PART)
                                          : recv(far_end, received, BYTES, MSG_WAITALL);
    REQUIRE(count > 0);
    return (void *)count; // NOLINT(performance-no-int-to-ptr)
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void make_call(struct trial *trial)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    near_end = ends[0];
    far_end = ends[1];
    REQUIRE(setsockopt(near_end, SOL_SOCKET, SO_SNDBUF, &(int){BYTES / 16}, sizeof(int)) == 0);
    REQUIRE(!trial->receives || write(far_end, sent, FIRST_PART) == FIRST_PART);
    (void)signal(SIGUSR1, do_nothing);
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, play_far_end, trial) == 0);
    const ssize_t count = trial->call();
    shutdown(near_end, SHUT_WR);
    void *far_count;
    pthread_join(other, &far_count);
    const bool ends_early = trial->signal == SIGUSR1 || trial->is_abandoned;
    REQUIRE(ends_early ? count > 0 && count < BYTES : count == BYTES);
    REQUIRE(trial->receives || (ssize_t)far_count == count);
    REQUIRE(memcmp(sent, received, (size_t)count) == 0);
    _Exit(EXIT_SUCCESS);
}

static bool is_blocked_in_call(pid_t child)
{
    char text[1024];
    uint64_t fields[STAT_FIELDS];
    REQUIRE(process_read_file(child, "stat", text, sizeof text));
    return process_parse_stat(text, fields) == 'S' && fields[STAT_THREADS] == 2;
}

static void serve_until_blocked(pid_t child, struct pause *pause, struct tree *tree)
{
    for (; !is_blocked_in_call(child); nap(100)) {
        siginfo_t event = {0};
        if (waitid(P_PID, (id_t)child, &event, WSTOPPED | WNOHANG) == 0 && event.si_pid != 0)
            pause_take_event(pause, tree, &event);
    }
}

static void run_trial(struct trial trial)
{
    const pid_t child = fork();
    if (child == 0)
        make_call(&trial);
    struct tree tree;
    tree_init(&tree, 0);
    struct pause pause = {.seized = calloc(1, sizeof *pause.seized), .count = 1};
    REQUIRE(child > 0 && pause.seized != NULL);
    pause.seized->id = child;
    serve_until_blocked(child, &pause, &tree);
    REQUIRE(ptrace(PTRACE_SEIZE, child, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, child, 0, 0) == 0);
    serve_until_blocked(child, &pause, &tree);
    if (trial.signal != 0) {
        kill(child, trial.signal);
        serve_until_blocked(child, &pause, &tree);
    }
    if (trial.is_abandoned)
        pause_finish(&pause);
    REQUIRE(write(gate[1], "", 1) == 1);
    siginfo_t event;
    while (waitid(P_PID, (id_t)child, &event, WEXITED) == 0 && event.si_code == CLD_TRAPPED)
        pause_take_event(&pause, &tree, &event);
    REQUIRE(event.si_code == CLD_EXITED && event.si_status == EXIT_SUCCESS && pause.count == 0);
    if (!trial.is_abandoned)
        pause_finish(&pause);
}

/* Its count is short without any pause, and the rest would wait for ever for a reader. */
static void check_sendfile_to_pipe(void)
{
    const pid_t child = fork();
    if (child == 0) {
        int ends[2];
        REQUIRE(pipe(ends) == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0);
        near_end = ends[1];
        _Exit(by_sendfile() > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        REQUIRE(cut_call_mend(child) == NULL);
        REQUIRE(ptrace(PTRACE_SYSCALL, child, 0, 0) == 0);
    }
    REQUIRE(status == 0);
}

int main(void)
{
#ifndef __x86_64__
    return EXIT_SKIPPED;
#endif
    for (unsigned i = 0; i < BYTES; i++)
        sent[i] = (char)(i * 2654435761U >> 24);
    REQUIRE(pipe(gate) == 0);
    run_trial((struct trial){.call = by_write});
    run_trial((struct trial){.call = by_writev});
    run_trial((struct trial){.call = by_send});
    run_trial((struct trial){.call = by_sendmsg});
    run_trial((struct trial){.call = by_sendfile});
    run_trial((struct trial){.call = by_recv, .receives = true});
    run_trial((struct trial){.call = by_recvmsg, .receives = true});
    run_trial((struct trial){.call = after_epoll, .receives = true});
    run_trial((struct trial){.call = by_writev, .signal = SIGWINCH});
    run_trial((struct trial){.call = by_writev, .signal = SIGUSR1});
    run_trial((struct trial){.call = by_writev, .is_abandoned = true});
    check_sendfile_to_pipe();
    return EXIT_SUCCESS;
}
