#include "apps/claims/run/attempt.h"

#include "apps/claims/command.h"
#include "apps/claims/run/host_list.h"
#include "base/error.h"
#include "net/supervisor.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* mpirun needs some milliseconds to obey a signal. It can also hang at that: it waits for every
 * host's daemon, with no time limit. */
enum { OBEY_NS = 1000000000, LOOK_US = 1000, EXIT_SIGNALLED = 128 };

static const char *path_of(const struct attempt *attempt, const char *name)
{
    static char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", attempt->folder, name);
    return path;
}

static bool write_file(const struct attempt *attempt, const char *name, const char *text)
{
    FILE *file = fopen(path_of(attempt, name), "we");
    if (file != NULL)
        (void)fputs(text, file);
    return file != NULL && fclose(file) == 0;
}

static void remove_folder(struct attempt *attempt)
{
    if (attempt->folder[0] == '\0')
        return;
    (void)unlink(path_of(attempt, SUPERVISOR_REPORT));
    (void)unlink(path_of(attempt, SUPERVISOR_REQUEST));
    (void)rmdir(attempt->folder);
    attempt->folder[0] = '\0';
}

/* A rank 0 on another machine can be expected to share only the working folder. */
static bool make_folder(struct attempt *attempt)
{
    const char *temporary = getenv("TMPDIR");
    const char *wanted = temporary != NULL && temporary[0] != '\0' ? temporary : "/tmp";
    char parent[PATH_MAX];
    char folder[PATH_MAX];
    if (realpath(attempt->starts_here ? wanted : ".", parent) == NULL ||
        snprintf(folder, PATH_MAX, "%s/.claims-run-XXXXXX", parent) >= PATH_MAX ||
        mkdtemp(folder) == NULL)
        return false;
    memcpy(attempt->folder, folder, sizeof folder);
    return write_file(attempt, SUPERVISOR_REPORT, "") &&
           write_file(attempt, SUPERVISOR_REQUEST, "");
}

bool attempt_prepare(struct attempt *attempt, const struct words *hosts)
{
    *attempt =
        (struct attempt){.starts_here = host_is_this_machine(hosts->words[0]), .first_rank = -1};
    if (make_folder(attempt)) {
        setenv(SUPERVISOR_FOLDER, attempt->folder, true);
        return true;
    }
    error_record("cannot make a folder for the job's reports: %s", strerror(errno));
    remove_folder(attempt);
    unsetenv(SUPERVISOR_FOLDER);
    return false;
}

const char *attempt_mark(const struct attempt *attempt)
{
    return basename(attempt->folder);
}

bool attempt_start(struct attempt *attempt, const struct words *hosts,
                   const struct job_command *command, const sigset_t *mask)
{
    struct words mpirun = mpirun_command(hosts, command);
    const pid_t parent = getpid();
    attempt->mpirun = fork();
    if (attempt->mpirun >= 0)
        setpgid(attempt->mpirun, 0); /* in both processes, as either may run first */
    if (attempt->mpirun == 0) {
        prctl(PR_SET_PDEATHSIG, mpirun_fatal_signal());
        if (getppid() != parent)
            _exit(EXIT_FAILURE);
        /* To a terminal, its group is in the background. A prompt of ssh must fail, not stop it. */
        (void)signal(SIGTTOU, SIG_IGN);
        (void)signal(SIGTTIN, SIG_IGN);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(mpirun.words[0], mpirun.words);
        _exit(command_cannot_run(mpirun.words[0], errno));
    }
    if (attempt->mpirun < 0) {
        error_record("cannot start mpirun: %s", strerror(errno));
        remove_folder(attempt);
    }
    words_free(&mpirun);
    return attempt->mpirun > 0;
}

/* The id that a rank in a container reports may be that of any other process here. */
static bool has_mark(const struct attempt *attempt, pid_t pid)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *variables = fopen(path, "re");
    if (variables == NULL)
        return false;
    char *variable = NULL;
    bool found = false;
    for (size_t room = 0; !found && getdelim(&variable, &room, '\0', variables) > 0;)
        found = strstr(variable, attempt_mark(attempt)) != NULL;
    free(variable);
    (void)fclose(variables);
    return found;
}

static void note_event(struct attempt *attempt, char event, int number)
{
    if (event == SUPERVISOR_BEGAN && attempt->starts_here && attempt->first_rank < 0 &&
        has_mark(attempt, number))
        attempt->first_rank = linux_pidfd_open(number);
    if (event == SUPERVISOR_BEGAN)
        attempt->ranks_known = 0;
    if ((event == SUPERVISOR_BEGAN || event == SUPERVISOR_RANK) &&
        attempt->ranks_known < MOST_HOSTS)
        attempt->pids[attempt->ranks_known++] = number;
    if (event == SUPERVISOR_SAVED) {
        attempt->checkpoints++;
        attempt->last_saved = number;
    }
    /* An app that mpirun terminates may return 128 + SIGTERM. That is not a result of its own. */
    attempt->has_result = event == SUPERVISOR_ENDED && number != EXIT_SIGNALLED + SIGTERM;
    attempt->result = number;
}

static void read_report(struct attempt *attempt)
{
    FILE *report =
        attempt->folder[0] != '\0' ? fopen(path_of(attempt, SUPERVISOR_REPORT), "re") : NULL;
    if (report == NULL)
        return;
    (void)fseeko(report, attempt->report_read, SEEK_SET);
    for (char line[32]; fgets(line, sizeof line, report) != NULL && strchr(line, '\n') != NULL;) {
        attempt->report_read += (off_t)strlen(line);
        note_event(attempt, line[0], (int)strtol(line + 1, NULL, 10));
    }
    (void)fclose(report);
}

static bool mpirun_has_ended(struct attempt *attempt, int flags)
{
    int status = 0;
    if (attempt->mpirun != 0 && waitpid(attempt->mpirun, &status, flags) == attempt->mpirun) {
        attempt->mpirun = 0;
        attempt->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
    }
    return attempt->mpirun == 0;
}

bool attempt_mpirun_has_ended(struct attempt *attempt)
{
    return mpirun_has_ended(attempt, WNOHANG);
}

static bool first_rank_has_ended(const struct attempt *attempt, int within_ms)
{
    return attempt->first_rank >= 0 &&
           poll(&(struct pollfd){.fd = attempt->first_rank, .events = POLLIN}, 1, within_ms) > 0;
}

bool attempt_is_running(struct attempt *attempt)
{
    const bool has_rank_ended = first_rank_has_ended(attempt, 0);
    const bool has_ended = mpirun_has_ended(attempt, WNOHANG);
    read_report(attempt);
    /* Once rank 0 has given a result, its end is normal, and the other ranks may still be
     * working. */
    return !has_ended && (!has_rank_ended || attempt->has_result);
}

void attempt_ask_for_checkpoint(struct attempt *attempt)
{
    (void)write_file(attempt, SUPERVISOR_REQUEST, "checkpoint\n");
}

bool attempt_signal_app(const struct attempt *attempt, int number)
{
    return attempt->first_rank >= 0 && linux_pidfd_send_signal(attempt->first_rank, number) == 0;
}

void attempt_finish(struct attempt *attempt, bool tells_mpirun)
{
    const bool has_ended = attempt_mpirun_has_ended(attempt);
    /* The next job's rank 0 must not find this one still saving. */
    attempt_signal_app(attempt, SIGKILL);
    if (!has_ended && (tells_mpirun || attempt->first_rank < 0))
        kill(attempt->mpirun, SIGTERM);
    const int64_t deadline = clock_now_ns() + OBEY_NS;
    while (!attempt_mpirun_has_ended(attempt) && clock_now_ns() < deadline)
        usleep(LOOK_US);
    if (attempt->mpirun != 0)
        kill(attempt->mpirun, SIGKILL);
    mpirun_has_ended(attempt, 0);
    if (!has_ended && attempt->status == 0)
        attempt->status = EXIT_SIGNALLED + SIGTERM;
    first_rank_has_ended(attempt, -1);
    read_report(attempt);
    if (attempt->first_rank >= 0)
        close(attempt->first_rank);
    remove_folder(attempt);
}
