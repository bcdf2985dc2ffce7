/* usage: reinvade-bare getppid|unpinned|pinned
 * One system call; or two round trips to a server, which may be pinned to the client's core, with
 * a sleeping thread woken on another core between them. */
#include <bare.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

static int server;
static atomic_uint wakes, runs;

static void call_getppid(long count)
{
    for (long i = 0; i < count; i++)
        (void)getppid();
}

static void start_server(void)
{
    int ends[2];
    bench_require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "socketpair failed");
    const pid_t child = fork();
    bench_require(child >= 0, "fork failed");
    close(ends[child == 0]);
    server = ends[child != 0];
    if (child != 0)
        return;
    char byte;
    while (read(server, &byte, 1) == 1 && write(server, &byte, 1) == 1)
        continue;
    _exit(0);
}

static void *sleep_until_woken(void *arg)
{
    bench_pin(1);
    for (unsigned seen = 0;; atomic_store(&runs, ++seen))
        bare_await_change(&wakes, seen);
    return arg;
}

static void round_trip(void)
{
    char byte = 0;
    bench_require(write(server, &byte, 1) == 1 && read(server, &byte, 1) == 1, "the server died");
}

static void ask_wake_and_ask(long count)
{
    for (long i = 0; i < count; i++) {
        round_trip();
        bare_advance(&wakes);
        while (atomic_load(&runs) != atomic_load(&wakes))
            continue;
        round_trip();
    }
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "name the peer: getppid, unpinned or pinned");
    if (strcmp(argv[1], "getppid") == 0) {
        bench_report("cost", bench_nanoseconds_each(call_getppid));
        return 0;
    }
    if (strcmp(argv[1], "pinned") == 0)
        bench_pin(0);
    start_server();
    bench_pin(0);
    pthread_t sleeper;
    bench_require(pthread_create(&sleeper, NULL, sleep_until_woken, NULL) == 0, "no thread");
    bench_report("cost", bench_nanoseconds_each(ask_wake_and_ask));
    return 0;
}
