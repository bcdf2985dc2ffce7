#include "apps/claims/run/restart.h"

#include "apps/claims/command.h"
#include "apps/claims/run/attempt.h"
#include "apps/claims/run/host_list.h"
#include "apps/claims/run/host_watch.h"
#include "apps/claims/run/witness.h"
#include "net/supervisor.h"
#include "os-shim/sleep.h"

#include <claims/types.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    /* Files on a server tell nobody when they change, so they are looked at this often. */
    LOOK_NS = 20000000,
    /* A job waits for its hosts' answers, which take about a round trip. */
    ANSWER_LOOK_NS = 1000000,
    MOST_LIKE_FAILURES = 3,
    EXIT_SIGNALLED = 128,
};

/* The seconds for which Open MPI pauses, twice on each host, as it ends a job's ranks. */
#define PAUSE_VARIABLE "OMPI_MCA_odls_base_sigkill_timeout"

static const int64_t GRACE_UNIT_NS = 5000000000;

enum attempt_end { ENDED, DIED, LOST_HOST, MOVES };

struct supervisor {
    const struct restart_terms *terms;
    struct host_watch watch;
    struct words listed;
    struct words running; /* the hosts of the present attempt, in the order of its ranks */
    size_t ranks_watched;
    sigset_t signals, first_mask;
    struct witness *witness;
    int stop_signal;
    int64_t stopped_ns;

    struct stat hostfile;
    bool hostfile_is_new; /* and not read yet */
    bool has_new_list;    /* since the present attempt began */
    bool owes_word;       /* about the hosts of that list that do not answer */

    unsigned restarts, like_failures;
    int last_status;
};

/* Returns a signal that is meant for the job and that mpirun has not got too, or 0. */
static int pause_for(struct supervisor *self, long duration_ns)
{
    siginfo_t info;
    const int number = sigtimedwait(&self->signals, &info, &(struct timespec){0, duration_ns});
    if (number <= 0 || number == SIGCHLD)
        return 0;
    if (number != SIGUSR1 && number != SIGUSR2) {
        self->stop_signal = number;
        self->stopped_ns = clock_now_ns();
    }
    return witness_also_got(self->witness, number, info.si_pid) ? 0 : number;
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

static enum attempt_end supervise_attempt(struct supervisor *self, struct attempt *attempt)
{
    unsigned move_after = UINT_MAX; /* so many checkpoints */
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
        if (self->stop_signal != 0 && clock_now_ns() - self->stopped_ns > self->terms->silence_ns)
            break;
        if (attempt->checkpoints > move_after && !attempt->has_result && self->stop_signal == 0)
            return MOVES;
        if (move_after == UINT_MAX && should_move(self)) {
            move_after = attempt->checkpoints;
            attempt_ask_for_checkpoint(attempt);
            command_failure("the hosts have changed, so the job moves at its next checkpoint");
        }
        const int number = pause_for(self, LOOK_NS);
        /* Without its pause, mpirun would leave the app no time to save. */
        const bool stops_app = self->terms->judges_hosts && number == self->stop_signal;
        if (number != 0 && !(stops_app && attempt_signal_app(attempt, number)))
            kill(attempt->mpirun, number);
    }
    return attempt->has_result || (attempt->mpirun == 0 && attempt->status == 0) ? ENDED : DIED;
}

/* False if there is none. */
static bool choose_hosts(struct supervisor *self)
{
    host_watch_doubt(&self->watch);
    host_watch_set(&self->watch, &self->listed); /* without those that only the last attempt had */
    while (count_hosts(self, HOST_UNKNOWN) > 0 && self->stop_signal == 0) {
        pause_for(self, ANSWER_LOOK_NS);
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
        attempt_finish(&attempt, outcome == ENDED || outcome == DIED ? grace_ns() : 0);
        pause_for(self, 0);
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
    supervise_attempt(self, &attempt);
    attempt_finish(&attempt, grace_ns());
    return attempt.status;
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
    static const int taken[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        struct sigaction action;
        if (sigaction(taken[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) /* nohup */
            sigaddset(&self.signals, taken[i]);
    }
    sigset_t mask;
    sigfillset(&mask);
    sigprocmask(SIG_BLOCK, &mask, &self.first_mask);
    self.witness = witness_start(0);
    sigorset(&mask, &self.first_mask, &self.signals);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    unsetenv(SUPERVISOR_RESUME);

    host_watch_set(&self.watch, &hosts);
    const int status = terms->judges_hosts ? run_attempts(&self) : run_once(&self);
    witness_end(self.witness);
    host_watch_end(&self.watch);
    words_free(&self.listed);
    words_free(&self.running);
    return status;
}
