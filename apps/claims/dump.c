/* claims dump */
#include "apps/claims/command.h"
#include "apps/claims/dump_text.h"
#include "base/timing.h"
#include "os-shim/process.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The program looks for this command once in REVIEW_NS. Allow several, as the machine may be
 * busy. */
enum { PATIENCE_MS = 4 * REVIEW_NS / MILLISECONDS };

static bool becomes_readable(int descriptor, int milliseconds)
{
    struct pollfd awaited = {descriptor, POLLIN, 0};
    return milliseconds > 0 && poll(&awaited, 1, milliseconds) > 0;
}

/* Root may ask any user's program. -1 if none comes. */
static int accept_program(int listener)
{
    const int64_t end_ms = clock_now_ns() / 1000000 + PATIENCE_MS;
    while (becomes_readable(listener, (int)(end_ms - clock_now_ns() / 1000000))) {
        const int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0 || geteuid() == 0 || dump_peer_is_trusted(connection))
            return connection;
        close(connection);
    }
    return -1;
}

static int read_and_print(int connection, pid_t pid)
{
    struct dump_record *records = NULL, record;
    size_t count = 0, hosts = 0;
    const char *failure = NULL;
    for (ssize_t size; failure == NULL && becomes_readable(connection, PATIENCE_MS) &&
                       (size = recv(connection, &record, sizeof record, MSG_TRUNC)) > 0;) {
        struct dump_record *more = NULL;
        if (size != sizeof record || record.version != DUMP_VERSION) {
            failure = "it has another version of Claims";
        } else if ((more = realloc(records, (count + 1) * sizeof record)) == NULL) {
            failure = "there is no memory for its answer";
        } else {
            record.object[sizeof record.object - 1] = '\0';
            record.machine[sizeof record.machine - 1] = '\0';
            hosts += record.tid == 0;
            records = more;
            records[count++] = record;
        }
    }
    if (failure == NULL && count > 0)
        dump_print(records, count);
    if (failure == NULL && (count == 0 || hosts < records[0].host_count))
        failure = "a host has not answered, and may be stopped";
    free(records);
    return failure == NULL ? EXIT_SUCCESS : command_failure("pid %d: %s", pid, failure);
}

static int dump(pid_t pid)
{
    struct process_facts facts = {0};
    if (process_cpu_ns(pid) < 0)
        return command_failure("there is no process with pid %d", pid);
    if (process_read(pid, &facts) && facts.stopped)
        return command_failure("pid %d is stopped, so it cannot answer", pid);
    struct sockaddr_un address;
    const socklen_t length = dump_address(pid, &address);
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 ||
        listen(listener, 1) != 0)
        return command_failure("cannot ask pid %d: %s", pid,
                               errno == EADDRINUSE ? "someone else is asking" : strerror(errno));
    const int connection = accept_program(listener);
    close(listener);
    if (connection < 0)
        return command_failure("pid %d does not answer: none of its activities waits for long, or "
                               "it is not a Claims program of this user",
                               pid);
    const int status = read_and_print(connection, pid);
    close(connection);
    return status;
}

static int run_dump(int argc, char **argv)
{
    return dump(command_only_pid(&dump_command, argc, argv));
}

const struct command dump_command = {
    .name = "dump",
    .arguments = "PID",
    .summary = "Show which activity waits for what, in a program that hangs",
    .details = "PID is the program, a rank in which an activity waits, or the parent of either,\n"
               "such as mpirun. The answer covers all ranks, and the program runs on. Functions\n"
               "are named if addr2line is installed.\n"
               "Users may ask their own programs; root, anyone's.\n",
    .run = run_dump,
};
