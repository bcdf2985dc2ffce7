#include "apps/claims/run/host_watch.h"

#include "apps/claims/command.h"
#include "apps/claims/run/host_list.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A rank's end is to show soon, and several questions are to fit in the shortest silence. */
enum { ASK_NS = 1000000000, QUESTIONS_PER_SILENCE = 4 };

/* Control characters, since a login may print anything else. */
enum { ANSWER_YES = 1, ANSWER_NO = 2, ANSWER_NOTHING = 3 };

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
    host->state = HOST_LOST;
    host->asked_ns = clock_now_ns();
}

/* In a session of its own, ssh gets no Ctrl-C and can ask for no password. */
static bool connect_to(struct watched_host *host, const char *name, bool quietly)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    const pid_t pid = fork();
    if (pid == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        if (quietly)
            dup2(ends[1], STDERR_FILENO);
        execlp("ssh", "ssh", "-T", "-oBatchMode=yes", name, "sh", (char *)NULL);
        _exit(command_cannot_run("ssh", errno));
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    host->ssh = pid;
    host->socket = ends[0];
    return true;
}

/* A rank may be in a container, or on another host than we think. So it counts as ended only after
 * its process has been seen with the mark. */
static void ask(const struct host_watch *watch, struct watched_host *host)
{
    char test[128];
    if (host->rank_state == RANK_UNSEEN && host->rank != 0)
        (void)snprintf(test, sizeof test, "grep -qsF %s /proc/%d/environ", watch->mark, host->rank);
    else
        (void)snprintf(test, sizeof test, "[ -e /proc/%d/exe ]", host->rank);
    char line[2 * sizeof test];
    const int length =
        host->rank != 0
            ? snprintf(line, sizeof line, "%s && printf '\\%o\\n' || printf '\\%o\\n'\n", test,
                       ANSWER_YES, ANSWER_NO)
            : snprintf(line, sizeof line, "printf '\\%o\\n'\n", ANSWER_NOTHING);
    (void)send(host->socket, line, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
    host->owes_answer = true;
    host->asked_ns = clock_now_ns();
}

static void note_answer(struct watched_host *host, char answer)
{
    if (answer != ANSWER_YES && answer != ANSWER_NO && answer != ANSWER_NOTHING)
        return;
    host->state = HOST_ANSWERS;
    host->owes_answer = false;
    if (answer == ANSWER_NOTHING && host->rank != 0)
        host->asked_ns = 0; /* the rank has become known since, so ask again at once */
    else if (answer == ANSWER_YES && host->rank != 0)
        host->rank_state = RANK_RUNS;
    else if (answer == ANSWER_NO && host->rank_state == RANK_RUNS)
        host->rank_state = RANK_ENDED;
}

static void call_if_due(const struct host_watch *watch, struct watched_host *host, const char *name)
{
    const bool is_due =
        host->state == HOST_LOST
            ? !watch->only_ranks && clock_now_ns() - host->asked_ns >= watch->silence_ns
            : !watch->only_ranks || host->rank != 0;
    if (!is_due)
        return;
    /* The complaint about a host that is lost has been seen. */
    const bool quietly = watch->only_ranks || host->state == HOST_LOST;
    if (connect_to(host, name, quietly)) {
        ask(watch, host);
        return;
    }
    if (!quietly)
        command_failure("cannot start ssh for %s: %s", name, strerror(errno));
    lose(host);
}

static void converse(const struct host_watch *watch, struct watched_host *host)
{
    char output[4096];
    const ssize_t got = recv(host->socket, output, sizeof output, MSG_DONTWAIT);
    const bool has_hung_up = got == 0 || (got < 0 && errno != EAGAIN);
    for (ssize_t i = 0; i < got; i++)
        note_answer(host, output[i]);
    const int64_t waited = clock_now_ns() - host->asked_ns;
    if (has_hung_up || (host->owes_answer && waited >= watch->silence_ns))
        lose(host);
    else if (!host->owes_answer &&
             (waited >= ASK_NS || waited >= watch->silence_ns / QUESTIONS_PER_SILENCE))
        ask(watch, host);
}

void host_watch_poll(struct host_watch *watch)
{
    for (size_t i = 0; i < watch->names.count; i++) {
        struct watched_host *host = &watch->hosts[i];
        if (host->ssh != 0)
            converse(watch, host);
        else if (!host->is_here)
            call_if_due(watch, host, watch->names.words[i]);
    }
}

void host_watch_doubt(struct host_watch *watch)
{
    struct watched_host *const end = watch->hosts + watch->names.count;
    for (struct watched_host *host = watch->hosts; host < end; host++) {
        host->is_in_job = false;
        host->rank = 0;
        host->rank_state = RANK_UNSEEN;
    }
    host_watch_poll(watch); /* so that earlier answers do not count */
    for (struct watched_host *host = watch->hosts; host < end; host++) {
        if (host->is_here || host->state != HOST_ANSWERS)
            continue;
        host->state = HOST_UNKNOWN;
        if (!host->owes_answer)
            ask(watch, host);
    }
}

static void add_host(struct host_watch *watch, const char *name, struct watched_host host)
{
    watch->hosts[watch->names.count] = host;
    words_add(&watch->names, "", name, strlen(name));
}

void host_watch_set(struct host_watch *watch, const struct words *listed)
{
    struct host_watch old = *watch;
    watch->names = (struct words){0};
    watch->hosts = calloc(listed->count + old.names.count + 1, sizeof *watch->hosts);
    if (watch->hosts == NULL)
        exit(command_failure("there is no memory for a list of hosts"));
    for (size_t i = 0; i < listed->count; i++) {
        const size_t index = words_find(&old.names, listed->words[i]);
        struct watched_host host = {0};
        if (index < old.names.count)
            host = old.hosts[index];
        else if (i == 0 && host_is_this_machine(listed->words[0]))
            host = (struct watched_host){.state = HOST_ANSWERS, .is_here = true};
        host.is_listed = true;
        add_host(watch, listed->words[i], host);
    }
    for (size_t i = 0; i < old.names.count; i++) {
        if (words_find(listed, old.names.words[i]) < listed->count)
            continue;
        old.hosts[i].is_listed = false;
        if (old.hosts[i].is_in_job)
            add_host(watch, old.names.words[i], old.hosts[i]);
        else
            hang_up(&old.hosts[i]);
    }
    words_free(&old.names);
    free(old.hosts);
}

void host_watch_end(struct host_watch *watch)
{
    for (size_t i = 0; i < watch->names.count; i++)
        hang_up(&watch->hosts[i]);
    words_free(&watch->names);
    free(watch->hosts);
}

struct watched_host *host_watch_find(const struct host_watch *watch, const char *name)
{
    return &watch->hosts[words_find(&watch->names, name)];
}

void host_watch_follow(struct host_watch *watch, const char *name, pid_t rank)
{
    struct watched_host *host = host_watch_find(watch, name);
    host->rank = rank;
    if (host->ssh != 0 && !host->owes_answer)
        ask(watch, host);
}

bool host_watch_is_seeking(const struct watched_host *host)
{
    return host->ssh != 0 && host->rank != 0 && host->rank_state == RANK_UNSEEN &&
           host->owes_answer;
}

bool host_watch_signal(const struct watched_host *host, int number)
{
    char line[64];
    const int length = snprintf(line, sizeof line, "kill -%d %d 2>&-\n", number, host->rank);
    return host->ssh != 0 && host->rank_state == RANK_RUNS &&
           send(host->socket, line, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL) == length;
}

struct words host_watch_list(const struct host_watch *watch, enum host_state state)
{
    struct words list = {0};
    for (size_t i = 0; i < watch->names.count; i++)
        if (watch->hosts[i].is_listed && watch->hosts[i].state == state)
            words_add(&list, "", watch->names.words[i], strlen(watch->names.words[i]));
    return list;
}
