#include "apps/claims/run/restart.h"

#include "apps/claims/command.h"
#include "apps/claims/run/attempt.h"
#include "apps/claims/run/host_list.h"
#include "apps/claims/run/host_watch.h"
#include "apps/claims/run/terminal.h"
#include "net/supervisor.h"
#include "os-shim/sleep.h"

#include <claims/types.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Files on a server tell nobody when they change, so they are looked at this often. */
    LOOK_NS = 20000000,
    /* A job waits for its hosts' answers, which take about a round trip. */
    ANSWER_LOOK_NS = 1000000,
    /* timeout(1) signals both its child and the group, and a hang-up comes twice too. */
    SAME_SIGNAL_NS = 250000000,
    MOST_LIKE_FAILURES = 3,
    EXIT_SIGNALLED = 128,
};

/* The seconds for which Open MPI pauses, twice on each host, as it ends a job's ranks. */
#define PAUSE_VARIABLE "OMPI_MCA_odls_base_sigkill_timeout"

static const int64_t GRACE_UNIT_NS = 5000000000;

enum attempt_end { ENDED, DIED, LOST_HOST, MOVES, CUT_SHORT };

struct supervisor {
    const struct restart_terms *terms;
    struct host_watch watch;
    struct words listed;
    struct words running; /* the hosts of the present attempt, in the order of its ranks */
    size_t ranks_watched;
    sigset_t signals, first_mask;
    int stop_signal; /* the first */
    unsigned stops;
    int64_t stopped_ns;

    struct stat hostfile;
    bool hostfile_is_new; /* and not read yet */
    bool has_new_list;    /* since the present attempt began */
    bool owes_word;       /* about the hosts of that list that do not answer */

    unsigned restarts, like_failures;
    int last_status;
};

/* Ctrl-Z, and then fg or bg. */
static void suspend(pid_t mpirun)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTSTP);
    if (mpirun != 0)
        kill(-mpirun, SIGTSTP);
    (void)raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    if (mpirun != 0)
        kill(-mpirun, SIGCONT);
}

/* Takes a signal, if one comes. `mpirun` is 0 while there is none. */
static void pause_for(struct supervisor *self, pid_t mpirun, long duration_ns)
{
    const int number = sigtimedwait(&self->signals, NULL, &(struct timespec){0, duration_ns});
    if (number <= 0 || number == SIGCHLD)
        return;
    if (number == SIGTSTP) {
        suspend(mpirun);
    } else if (number == SIGUSR1 || number == SIGUSR2) {
        if (mpirun != 0)
            kill(mpirun, number);
    } else if (self->stops == 0) {
        self->stops = 1;
        self->stop_signal = number;
        self->stopped_ns = clock_now_ns();
    } else if (clock_now_ns() - self->stopped_ns > SAME_SIGNAL_NS) {
        self->stops++;
    }
}

static bool have_same_words(const struct words *a, const struct words *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (words_find(b, a->words[i]) == b->count)
            return false;
    return a->count == b->count;
}

/* An editor may write the file in pieces, so it is read once it has stayed the same for a look. */
static void follow_hostfile(struct supervisor *self)
{
    const char *path = self->terms->hostfile;
    struct stat now;
    if (path == NULL || stat(path, &now) != 0 || !S_ISREG(now.st_mode))
        return;
    const bool changed = now.st_ino != self->hostfile.st_ino ||
                         now.st_size != self->hostfile.st_size ||
                         memcmp(&now.st_ctim, &self->hostfile.st_ctim, sizeof now.st_ctim) != 0;
    const bool is_ready = self->hostfile_is_new && !changed;
    self->hostfile = now;
    self->hostfile_is_new = changed;
    struct words names;
    if (!is_ready)
        return;
    if (!host_list_read(path, &names)) {
        command_failure("the job keeps its hosts, as %s cannot be used: %s", path, claim_error());
        return;
    }
    self->owes_word |= !have_same_words(&names, &self->listed);
    self->has_new_list |= self->owes_word;
    words_free(&self->listed);
    self->listed = names;
    host_watch_set(&self->watch, &names);
}

static size_t count_hosts(const struct supervisor *self, enum host_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < self->watch.names.count; i++)
        count += self->watch.hosts[i].is_listed && self->watch.hosts[i].state == state;
    return count;
}

static const char *lost_host(const struct supervisor *self)
{
    for (size_t i = 0; i < self->watch.names.count && self->terms->judges_hosts; i++)
        if (self->watch.hosts[i].is_in_job && self->watch.hosts[i].state == HOST_LOST)
            return self->watch.names.words[i];
    return NULL;
}

static void watch_ranks(struct supervisor *self, const struct attempt *attempt)
{
    for (size_t *rank = &self->ranks_watched;
         *rank < attempt->ranks_known && *rank < self->running.count; ++*rank)
        host_watch_follow(&self->watch, self->running.words[*rank], attempt->pids[*rank]);
}

static bool has_lost_rank(const struct supervisor *self)
{
    for (size_t i = 0; i < self->watch.names.count; i++)
        if (self->watch.hosts[i].rank_state == RANK_ENDED)
            return true;
    return false;
}

static void say_hosts(const char *what, const struct words *hosts)
{
    struct words text = {0};
    words_add_joined(&text, hosts);
    if (hosts->count > 0)
        command_failure("%s %s", what, text.words[0]);
    words_free(&text);
}

static void say_silent_hosts(struct supervisor *self)
{
    struct words lost = host_watch_list(&self->watch, HOST_LOST);
    say_hosts("there is no answer from", &lost);
    words_free(&lost);
    self->owes_word = false;
}

/* A listed host that starts to answer only later also causes a move. */
static bool should_move(const struct supervisor *self)
{
    if (!self->has_new_list || count_hosts(self, HOST_UNKNOWN) > 0)
        return false;
    struct words coming = host_watch_list(&self->watch, HOST_ANSWERS);
    const bool differs = coming.count > 0 && !have_same_words(&coming, &self->running);
    words_free(&coming);
    return differs;
}

/* To rank 0, or else to mpirun. False while it is too soon to tell whether rank 0 is in reach. */
static bool pass_on_stop(const struct supervisor *self, const struct attempt *attempt)
{
    const struct watched_host *host = host_watch_find(&self->watch, self->running.words[0]);
    if (host_watch_is_seeking(host))
        return false;
    if (!attempt_signal_app(attempt, self->stop_signal) &&
        !host_watch_signal(host, self->stop_signal))
        kill(attempt->mpirun, self->stop_signal);
    return true;
}

static enum attempt_end supervise_attempt(struct supervisor *self, struct attempt *attempt)
{
    unsigned move_after = UINT_MAX; /* so many checkpoints */
    bool has_passed_on_stop = false;
    self->watch.mark = attempt_mark(attempt);
    self->ranks_watched = 0;
    while (attempt_is_running(attempt)) {
        /* Before the poll: a rank that ends by the app's choice does so after the report of that.
         */
        if (has_lost_rank(self) && !attempt->has_result)
            break;
        watch_ranks(self, attempt);
        host_watch_poll(&self->watch);
        follow_hostfile(self);
        if (self->owes_word && count_hosts(self, HOST_UNKNOWN) == 0)
            say_silent_hosts(self);
        if (lost_host(self) != NULL)
            return attempt->has_result ? ENDED : LOST_HOST;
        if (self->stops > 0 && !has_passed_on_stop)
            has_passed_on_stop = pass_on_stop(self, attempt);
        if (self->stops > 1 ||
            (self->stops > 0 && clock_now_ns() - self->stopped_ns > self->terms->silence_ns))
            return CUT_SHORT;
        if (attempt->checkpoints > move_after && !attempt->has_result && self->stop_signal == 0)
            return MOVES;
        if (move_after == UINT_MAX && should_move(self)) {
            move_after = attempt->checkpoints;
            attempt_ask_for_checkpoint(attempt);
            command_failure("the hosts have changed, so the job moves at its next checkpoint");
        }
        pause_for(self, attempt->mpirun, LOOK_NS);
    }
    return attempt->has_result || (attempt->mpirun == 0 && attempt->status == 0) ? ENDED : DIED;
}

/* False if there is none. */
static bool choose_hosts(struct supervisor *self)
{
    host_watch_doubt(&self->watch);
    host_watch_set(&self->watch, &self->listed); /* without those that only the last attempt had */
    while (count_hosts(self, HOST_UNKNOWN) > 0 && self->stop_signal == 0) {
        pause_for(self, 0, ANSWER_LOOK_NS);
        host_watch_poll(&self->watch);
    }
    struct words coming = host_watch_list(&self->watch, HOST_ANSWERS);
    if (!have_same_words(&coming, &self->running))
        self->like_failures = 0;
    words_free(&self->running);
    self->running = coming;
    for (size_t i = 0; i < coming.count; i++)
        host_watch_find(&self->watch, coming.words[i])->is_in_job = true;
    self->has_new_list = false;
    if (coming.count == 0 && self->stop_signal == 0)
        command_failure("no host answers");
    return coming.count > 0;
}

static bool may_restart(struct supervisor *self, const struct attempt *attempt,
                        enum attempt_end outcome)
{
    /* SIGKILL comes from outside, so it is no sign that the job will fail again. Hydra reports the
     * bare signal number. */
    const bool was_killed =
        attempt->status == EXIT_SIGNALLED + SIGKILL || attempt->status == SIGKILL;
    const bool is_alike = outcome == DIED && attempt->checkpoints == 0 && !was_killed;
    if (!is_alike || attempt->status != self->last_status)
        self->like_failures = 0;
    self->like_failures += is_alike;
    self->last_status = attempt->status;
    if (outcome == MOVES)
        return true;
    if (outcome == LOST_HOST)
        command_failure("the job has lost the host %s", lost_host(self));
    else
        command_failure("the job has died, with status %d", attempt->status);
    if (self->like_failures == MOST_LIKE_FAILURES)
        command_failure("giving up: it did so %d times in a row, with no checkpoint in between",
                        MOST_LIKE_FAILURES);
    else if (self->restarts == self->terms->restarts)
        command_failure("giving up: --restart allows %u restarts", self->restarts);
    return self->like_failures < MOST_LIKE_FAILURES && self->restarts++ < self->terms->restarts;
}

/* For mpirun to end after a rank has. It takes up to four of its pauses, and some milliseconds. */
static int64_t grace_ns(void)
{
    const char *text = getenv(PAUSE_VARIABLE);
    const int64_t pause = text != NULL ? (uint16_t)strtoul(text, NULL, 10) : 1;
    return (1 + pause) * GRACE_UNIT_NS;
}

/* A job that has ended leaves mpirun some time to follow, until the next stop signal. */
static void finish(struct supervisor *self, struct attempt *attempt, enum attempt_end outcome)
{
    const bool has_grace = outcome == ENDED || outcome == DIED;
    const unsigned stops = self->stops;
    int64_t since_ns = clock_now_ns();
    while (has_grace && self->stops == stops && !attempt_mpirun_has_ended(attempt)) {
        /* It may have the job's last output for a reader that is slow, such as a pager. */
        if (poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, 0) == 0)
            since_ns = clock_now_ns();
        if (clock_now_ns() - since_ns > grace_ns()) {
            command_failure("mpirun has not ended with its job, so it is killed");
            break;
        }
        pause_for(self, attempt->mpirun, LOOK_NS);
    }
    attempt_finish(attempt, has_grace || outcome == CUT_SHORT);
    /* An app may return because mpirun has closed its input. */
    attempt->has_result &= outcome != CUT_SHORT;
}

static void pass_on_checkpoint(int key)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%d", key);
    setenv(SUPERVISOR_RESUME, text, true);
}

static int run_attempts(struct supervisor *self)
{
    setenv(PAUSE_VARIABLE, "0", false);
    for (bool first = true; choose_hosts(self) && self->stop_signal == 0; first = false) {
        say_silent_hosts(self);
        if (!first)
            say_hosts("going on with", &self->running);
        struct attempt attempt;
        if (!attempt_prepare(&attempt, &self->running) ||
            !attempt_start(&attempt, &self->running, &self->terms->command, &self->first_mask))
            return command_failure("%s", claim_error());
        const enum attempt_end outcome = supervise_attempt(self, &attempt);
        finish(self, &attempt, outcome);
        pause_for(self, 0, 0);
        const bool was_ended = outcome == LOST_HOST || outcome == MOVES || self->stop_signal != 0;
        if (attempt.has_result && (attempt.result != 0 || outcome != ENDED))
            return attempt.result;
        if (attempt.has_result || (attempt.status == 0 && !was_ended))
            return attempt.status;
        if (attempt.checkpoints > 0)
            pass_on_checkpoint(attempt.last_saved);
        if (self->stop_signal == 0 && !may_restart(self, &attempt, outcome))
            return outcome == DIED ? attempt.status : EXIT_FAILURE;
    }
    return self->stop_signal != 0 ? EXIT_SIGNALLED + self->stop_signal : EXIT_FAILURE;
}

static int run_once(struct supervisor *self)
{
    words_add_all(&self->running, "", (const char *const *)self->listed.words);
    struct attempt attempt;
    (void)attempt_prepare(&attempt, &self->running);
    if (!attempt_start(&attempt, &self->running, &self->terms->command, &self->first_mask))
        return command_failure("%s", claim_error());
    finish(self, &attempt, supervise_attempt(self, &attempt));
    /* Launchers differ in what they make of a rank that a signal has ended. */
    const bool was_stopped = self->stops > 0 && attempt.ranks_known > 0 && !attempt.has_result;
    return was_stopped ? EXIT_SIGNALLED + self->stop_signal : attempt.status;
}

int run_supervised(const struct restart_terms *terms, struct words hosts)
{
    struct supervisor self = {
        .terms = terms,
        .watch = {.silence_ns = terms->silence_ns, .only_ranks = !terms->judges_hosts},
        .listed = hosts,
    };
    (void)signal(SIGCHLD, SIG_DFL); /* if it were ignored, children would leave no status */
    sigemptyset(&self.signals);
    static const int taken[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGTSTP};
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        struct sigaction action;
        if (sigaction(taken[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) /* nohup */
            sigaddset(&self.signals, taken[i]);
    }
    if (!terminal_relay_input())
        command_failure("the job cannot read the terminal: %s", strerror(errno));
    pthread_sigmask(SIG_BLOCK, &self.signals, &self.first_mask);
    unsetenv(SUPERVISOR_RESUME);

    host_watch_set(&self.watch, &hosts);
    const int status = terms->judges_hosts ? run_attempts(&self) : run_once(&self);
    host_watch_end(&self.watch);
    words_free(&self.listed);
    words_free(&self.running);
    return status;
}
