/* usage: corun together|halves|in-turn|ideal COMMAND... + COMMAND...
 * The makespan of two commands that start together, do so pinned to a core each, or run one after
 * the other. The ideal is their total work over two cores: half of what they take in turn on one.
 */
#include <bench.h>

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Spinning threads that share a core can take a hundred times longer than the others. */
static const double patience_seconds = 2;

struct child {
    pid_t pid;
    FILE *output;
};

/* The child is pinned to `core` unless that is negative. */
static struct child start(char **command, int core)
{
    const int output = memfd_create("output", MFD_CLOEXEC);
    const pid_t pid = fork();
    bench_require(output >= 0 && pid >= 0, "a command cannot be started");
    if (pid > 0)
        return (struct child){pid, fdopen(output, "r")};
    if (core >= 0)
        bench_pin((unsigned)core);
    dup2(output, STDOUT_FILENO);
    execvp(command[0], command);
    _exit(127);
}

/* Returns false if the child had to be killed. */
static bool await(struct child child, double deadline)
{
    struct pollfd end = {.fd = (int)syscall(SYS_pidfd_open, child.pid, 0), .events = POLLIN};
    bench_require(end.fd >= 0, "pidfd_open failed");
    const double left = deadline - bench_now();
    const bool ended = poll(&end, 1, left > 0 ? (int)(1e3 * left) : 0) == 1;
    if (!ended)
        kill(child.pid, SIGKILL);
    int status;
    bench_require(waitpid(child.pid, &status, 0) == child.pid && (!ended || status == 0),
                  "a command failed");
    close(end.fd);
    return ended;
}

/* The kernels print their answer; other commands count as 0. */
static double answer_of(struct child child)
{
    char line[64] = "";
    rewind(child.output);
    const bool answered =
        fgets(line, sizeof line, child.output) && strncmp(line, "answer ", 7) == 0;
    (void)fclose(child.output);
    return answered ? strtod(line + 7, NULL) : 0;
}

int main(int argc, char **argv)
{
    int plus = 2;
    while (plus < argc && strcmp(argv[plus], "+") != 0)
        plus++;
    bench_require(plus > 2 && plus < argc - 1, "two commands are needed, with a + between them");
    argv[plus] = NULL;
    const bool ideal = strcmp(argv[1], "ideal") == 0;
    const bool in_turn = ideal || strcmp(argv[1], "in-turn") == 0;
    const bool pinned = ideal || strcmp(argv[1], "halves") == 0;
    bench_keep_cores(2);

    const double begin = bench_now(), deadline = begin + (in_turn ? 60 : patience_seconds);
    const struct child first = start(argv + 2, pinned ? 0 : -1);
    bool ended = !in_turn || await(first, deadline);
    const struct child second = start(argv + plus + 1, pinned ? 1 : -1);
    ended &= in_turn || await(first, deadline);
    ended &= await(second, deadline);
    bench_report("cost", 1e3 * (bench_now() - begin) / (ideal ? 2 : 1));
    const double answer = answer_of(first) + answer_of(second);
    bench_report(ended ? "answer" : "cut-short", ended ? answer : 1);
    return 0;
}
