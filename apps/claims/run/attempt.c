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

/* mpirun needs some milliseconds to end a job and to pass on its last output. It can also hang at
 * that: it waits for every host's daemon, with no time limit. */
enum { GRACE_NS = 1000000000, LOOK_US = 1000, EXIT_SIGNALLED = 128 };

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

static void remove_folder(const struct attempt *attempt)
{
    (void)unlink(path_of(attempt, SUPERVISOR_REPORT));
    (void)unlink(path_of(attempt, SUPERVISOR_REQUEST));
    (void)rmdir(attempt->folder);
}

/* A rank 0 on another machine can be expected to share only the working folder. */
static bool make_folder(struct attempt *attempt)
{
    const char *temporary = getenv("TMPDIR");
    const char *wanted = temporary != NULL && temporary[0] != '\0' ? temporary : "/tmp";
    char parent[PATH_MAX];
    return realpath(attempt->starts_here ? wanted : ".", parent) != NULL &&
           snprintf(attempt->folder, PATH_MAX, "%s/.claims-run-XXXXXX", parent) < PATH_MAX &&
           mkdtemp(attempt->folder) != NULL && write_file(attempt, SUPERVISOR_REPORT, "") &&
           write_file(attempt, SUPERVISOR_REQUEST, "");
}

bool attempt_start(struct attempt *attempt, const struct words *hosts,
                   const struct job_command *command, const sigset_t *mask)
{
    *attempt =
        (struct attempt){.starts_here = host_is_this_machine(hosts->words[0]), .first_rank = -1};
    if (!make_folder(attempt)) {
        error_record("cannot make a folder for the job's reports: %s", strerror(errno));
        return false;
    }
    setenv(SUPERVISOR_FOLDER, attempt->folder, true);
    struct words mpirun = mpirun_command(hosts, command);
    attempt->mpirun = fork();
    if (attempt->mpirun == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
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

static void note_event(struct attempt *attempt, char event, int number)
{
    if (event == SUPERVISOR_BEGAN && attempt->starts_here && attempt->first_rank < 0)
        attempt->first_rank = linux_pidfd_open(number);
    attempt->checkpoints += event == SUPERVISOR_SAVED;
    /* An app that mpirun has sent a signal may return as a shell would; that is not its choice. */
    attempt->has_result = event == SUPERVISOR_ENDED && number != EXIT_SIGNALLED + SIGTERM;
    attempt->result = number;
}

static void read_report(struct attempt *attempt)
{
    FILE *report = fopen(path_of(attempt, SUPERVISOR_REPORT), "re");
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
    /* After a result the other ranks may still have work of their own. */
    return !has_ended && (!has_rank_ended || attempt->has_result);
}

void attempt_ask_for_checkpoint(struct attempt *attempt)
{
    (void)write_file(attempt, SUPERVISOR_REQUEST, "checkpoint\n");
}

static void await_or_kill(struct attempt *attempt, int next_signal)
{
    const int64_t deadline = clock_now_ns() + GRACE_NS;
    while (!mpirun_has_ended(attempt, WNOHANG) && clock_now_ns() < deadline)
        usleep(LOOK_US);
    if (attempt->mpirun != 0)
        kill(attempt->mpirun, next_signal);
}

void attempt_finish(struct attempt *attempt, bool gently)
{
    if (gently)
        await_or_kill(attempt, SIGTERM);
    /* The next job's rank 0 must not find this one still saving. */
    if (attempt->first_rank >= 0)
        linux_pidfd_send_signal(attempt->first_rank, SIGKILL);
    else if (!gently && attempt->mpirun != 0)
        kill(attempt->mpirun, SIGTERM);
    await_or_kill(attempt, SIGKILL);
    mpirun_has_ended(attempt, 0);
    first_rank_has_ended(attempt, -1);
    read_report(attempt);
    if (attempt->first_rank >= 0)
        close(attempt->first_rank);
    remove_folder(attempt);
}
