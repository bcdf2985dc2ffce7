#include "apps/claims/run/host_watch.h"

#include "apps/claims/command.h"
#include "apps/claims/run/host_list.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUESTIONS_PER_SILENCE = 4 };

static void hang_up(struct watched_host *host)
{
    if (host->ssh == 0)
        return;
    kill(-host->ssh, SIGKILL);
    kill(host->ssh, SIGKILL); /* it may not lead its group yet */
    waitpid(host->ssh, NULL, 0);
    close(host->socket);
    host->ssh = 0;
}

static void lose(struct watched_host *host)
{
    hang_up(host);
    *host = (struct watched_host){.state = HOST_LOST, .asked_ns = clock_now_ns()};
}

/* In a session of its own, ssh gets no Ctrl-C and can ask for no password. */
static void connect_to(struct watched_host *host, const char *name)
{
    int ends[2];
    const pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        exit(command_failure("cannot start ssh for %s: %s", name, strerror(errno)));
    if (pid == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        if (host->state == HOST_LOST) /* its complaint has been seen */
            close(STDERR_FILENO);
        execlp("ssh", "ssh", "-T", "-oBatchMode=yes", name, "cat", (char *)NULL);
        _exit(command_cannot_run("ssh", errno));
    }
    close(ends[1]);
    host->ssh = pid;
    host->socket = ends[0];
}

static void ask(struct watched_host *host)
{
    (void)send(host->socket, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    host->owes_answer = true;
    host->asked_ns = clock_now_ns();
}

static void poll_host(struct watched_host *host, const char *name, int64_t silence_ns)
{
    const int64_t waited = clock_now_ns() - host->asked_ns;
    if (host->ssh == 0) {
        if (host->state == HOST_UNKNOWN || waited >= silence_ns) {
            connect_to(host, name);
            ask(host);
        }
        return;
    }
    char answer[4096]; /* a login may print more than the echo */
    const ssize_t got = recv(host->socket, answer, sizeof answer, MSG_DONTWAIT);
    if (got > 0) {
        host->state = HOST_ANSWERS;
        host->owes_answer = false;
    } else if (got == 0 || errno != EAGAIN || (host->owes_answer && waited >= silence_ns)) {
        lose(host);
    } else if (!host->owes_answer && waited >= silence_ns / QUESTIONS_PER_SILENCE) {
        ask(host);
    }
}

void host_watch_poll(struct host_watch *watch)
{
    for (size_t i = 0; i < watch->names.count; i++)
        if (!watch->hosts[i].is_here)
            poll_host(&watch->hosts[i], watch->names.words[i], watch->silence_ns);
}

void host_watch_doubt(struct host_watch *watch)
{
    host_watch_poll(watch); /* an answer that waits is an old one */
    for (struct watched_host *host = watch->hosts; host < watch->hosts + watch->names.count;
         host++) {
        if (host->is_here || host->state != HOST_ANSWERS)
            continue;
        host->state = HOST_UNKNOWN;
        if (!host->owes_answer)
            ask(host);
    }
}

void host_watch_set(struct host_watch *watch, struct words names)
{
    struct watched_host *hosts = calloc(names.count + 1, sizeof *hosts);
    if (hosts == NULL)
        exit(command_failure("there is no memory for a list of hosts"));
    if (names.count > 0 && host_is_this_machine(names.words[0]))
        hosts[0] = (struct watched_host){.state = HOST_ANSWERS, .is_here = true};
    for (size_t i = 0; i < watch->names.count; i++) {
        const size_t index = words_find(&names, watch->names.words[i]);
        if (index < names.count)
            hosts[index] = watch->hosts[i];
        else
            hang_up(&watch->hosts[i]);
    }
    words_free(&watch->names);
    free(watch->hosts);
    watch->names = names;
    watch->hosts = hosts;
}

struct words host_watch_list(const struct host_watch *watch, enum host_state state)
{
    struct words list = {0};
    for (size_t i = 0; i < watch->names.count; i++)
        if (watch->hosts[i].state == state)
            words_add(&list, "", watch->names.words[i], strlen(watch->names.words[i]));
    return list;
}
