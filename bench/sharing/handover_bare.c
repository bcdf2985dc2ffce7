/* usage: handover-bare relay|futex
 * The thread on the second core wakes the taker and goes to sleep. It wakes it with a futex, or
 * through a socket to an unpinned process that waits in epoll. */
#include "handover.h"

#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

static struct progress *progress;
static atomic_uint *grants;
static atomic_uint recalls, returns;
static int relay = -1;

static void start_relay(void)
{
    int ends[2];
    bench_require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "socketpair failed");
    relay = ends[0];
    if (!fork_helper())
        return;
    const int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    bench_require(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[1], &event) == 0, "epoll failed");
    char byte;
    while (epoll_wait(epoll, &event, 1, -1) == 1 && read(ends[1], &byte, 1) == 1)
        bare_advance(grants);
    _exit(0);
}

static void take(void)
{
    bench_pin(1);
    for (unsigned seen = 0;; seen++) {
        bare_await_change(grants, seen);
        note_arrival(progress);
    }
}

static void *hold_second_core(void *unused)
{
    bench_pin(1);
    for (unsigned seen = 0; seen < HANDOVERS; seen++) {
        bare_await_change(&recalls, seen);
        atomic_fetch_add(&returns, 1);
        while (atomic_load(&progress->offered) == seen)
            continue;
        if (relay < 0)
            bare_advance(grants);
        else
            bench_require(write(relay, "", 1) == 1, "the relay died");
    }
    return unused;
}

static void take_back(void)
{
    bare_advance(&recalls);
    while (atomic_load(&returns) != atomic_load(&recalls))
        continue;
    stay_busy(NULL);
}

/* The thread on the second core is watching the counts. */
static void let_go(void)
{
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "name the peer: relay or futex");
    bench_keep_cores(2);
    progress = bare_shared_memory(sizeof *progress);
    grants = bare_shared_memory(sizeof *grants);
    if (strcmp(argv[1], "relay") == 0)
        start_relay();
    if (fork_helper())
        take();
    bench_pin(0);
    pthread_t holder;
    bench_require(pthread_create(&holder, NULL, hold_second_core, NULL) == 0, "no thread");
    time_handovers(progress, take_back, let_go);
    return pthread_join(holder, NULL);
}
