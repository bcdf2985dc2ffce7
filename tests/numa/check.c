#include "check.h"

#include "kernel.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* An emulator on a busy machine is very slow. */
enum { PATIENCE_SECONDS = 20, CHECK_SECONDS = 180 };

static struct check *checks, **last = &checks;

void check_add(struct check *check)
{
    *last = check;
    last = &check->next;
}

void check_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    dprintf(STDOUT_FILENO, "      %s:%d: ", basename(file), line);
    vdprintf(STDOUT_FILENO, format, arguments);
    dprintf(STDOUT_FILENO, "\n");
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

double deadline(void)
{
    return now() + PATIENCE_SECONDS;
}

bool lingers(double end)
{
    usleep(30000);
    return now() < end;
}

const char *shell(const char *format, ...)
{
    static char output[16384];
    char command[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    FILE *pipe = popen(command, "re"); /* NOLINT(cert-env33-c): commands are what is checked. */
    REQUIRE(pipe != NULL, "no shell");
    size_t length = fread(output, 1, sizeof output - 1, pipe);
    length -= length > 0 && output[length - 1] == '\n';
    output[length] = '\0';
    REQUIRE(pclose(pipe) == 0, "`%s` failed: %s", command, output);
    return output;
}

int shell_start(const char *command)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "no socket");
    if (fork() == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        execlp("sh", "sh", "-c", command, NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    return ends[0];
}

void end_manager(void)
{
    shell("for pid in $(pidof claimsd); do kill -KILL $pid; done");
}

/* Whatever a check has started ends with it. */
static bool passes(const struct check *check)
{
    const pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        alarm(CHECK_SECONDS);
        check->run();
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        dprintf(STDOUT_FILENO, "      %s\n", strsignal(WTERMSIG(status)));
    kill(-child, SIGKILL);
    kernel_restore();
    return status == 0;
}

int main(int argc, char **argv)
{
    kernel_init();
    unsigned passed = 0, failed = 0;
    for (const struct check *check = checks; check != NULL; check = check->next) {
        if (argc > 1 && fnmatch(argv[1], check->name, FNM_EXTMATCH) != 0)
            continue;
        const double start = now();
        const bool ok = passes(check);
        dprintf(STDOUT_FILENO, "%s  %s (%.1f s)\n", ok ? "pass" : "FAIL", check->name,
                now() - start);
        passed += ok;
        failed += !ok;
    }
    dprintf(STDOUT_FILENO, "%u passed, %u failed\n", passed, failed);
    return failed > 0;
}
