#include "apps/claimsd/service.h"

#include "base/error.h"
#include "manager/protocol/address.h"
#include "os-shim/descriptor.h"
#include "os-shim/job_mask.h"
#include "os-shim/linux.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void service_forget_starter(void)
{
    const int null = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (dup2(null, stream) < 0)
            close(stream);
    linux_closefrom(STDERR_FILENO + 1);

    /* Ignoring a signal discards a pending one, as from a Ctrl-C in the starter's process group. */
    for (int number = 1; number < NSIG; number++) {
        (void)signal(number, SIG_IGN);
        (void)signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    union cpu_mask all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all.set);
}

claim_status service_detach(void)
{
    const pid_t child = fork();
    if (child > 0)
        _exit(EXIT_SUCCESS);
    if (child < 0 || chdir("/") != 0)
        return FAIL(CLAIM_SYSTEM, "cannot detach: %s", strerror(errno));
    return CLAIM_OK;
}

static void raise_limit(unsigned resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

/* The kernel's struct sched_attr, which C libraries have only lately begun to declare. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

void service_tune(void)
{
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_CPU);
    raise_limit(RLIMIT_FSIZE);
    raise_limit(RLIMIT_AS);
    raise_limit(RLIMIT_DATA);
    (void)signal(SIGXFSZ, SIG_IGN); /* a record that is too large is then an error to report */
    (void)signal(SIGPIPE, SIG_IGN);

    /* Since Linux 6.12, a task that asks for a shorter time slice preempts those with longer ones
     * when it wakes. It needs no privilege, and older kernels ignore it. */
    const int policy = sched_getscheduler(0);
    const struct scheduling shortest_slice = {
        .size = sizeof shortest_slice,
        .policy = SCHED_OTHER,
        .nice = getpriority(PRIO_PROCESS, 0),
        .runtime_ns = 100000,
    };
    if (policy != SCHED_FIFO && policy != SCHED_RR)
        syscall(SYS_sched_setattr, 0, &shortest_slice, 0);
}

void service_notify_ready(void)
{
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct address address;
    if (path == NULL || address_parse(path, &address) != CLAIM_OK)
        return;
    struct sockaddr_un name;
    const socklen_t length = address_to_socket(&address, &name);
    const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sender < 0 || sendto(sender, ready, strlen(ready), 0, (struct sockaddr *)&name, length) < 0)
        service_log("cannot notify %s: %s", path, strerror(errno));
    if (sender >= 0)
        close(sender);
}

void service_log(const char *format, ...)
{
    char line[ERROR_CAPACITY + 128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* A parser's complaint quotes what a client sent. */
    for (char *at = line; *at != '\0'; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    if (descriptor_takes_a_line(STDERR_FILENO))
        (void)dprintf(STDERR_FILENO, "claimsd: %s\n", line);
}
