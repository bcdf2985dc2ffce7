#include "apps/claims/run/restart.h"

#include "apps/claims/command.h"
#include "apps/claims/run/attempt.h"
#include "apps/claims/run/host_list.h"
#include "apps/claims/run/host_watch.h"
#include "net/supervisor.h"
#include "os-shim/sleep.h"

#include <claims/types.h>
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

enum attempt_end { ENDED, DIED, LOST_HOST, MOVES };

struct supervisor {
    const struct restart_terms *terms;
    struct host_watch watch;
    struct words running; /* the hosts of the present attempt */
    sigset_t signals, first_mask;
    int stop_signal;
    int64_t stopped_ns;

    struct stat hostfile;
    bool hostfile_is_new; /* and not read yet */
    bool has_new_list;    /* since the present attempt began */

    unsigned restarts, like_failures;
    int last_status;
};

/* Returns a signal that asks us to stop and that mpirun has not got too, or 0. */
static int pause_for(struct supervisor *self, long duration_ns)
{
    siginfo_t info;
    const int number = sigtimedwait(&self->signals, &info, &(struct timespec){0, duration_ns});
    if (number <= 0 || number == SIGCHLD)
        return 0;
    self->stop_signal = number;
    self->stopped_ns = clock_now_ns();
    return info.si_code == SI_KERNEL ? 0 : number; /* a terminal signals the whole group */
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
    self->has_new_list |= !have_same_words(&names, &self->watch.names);
    host_watch_set(&self->watch, names);
}

static size_t count_hosts(const struct supervisor *self, enum host_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < self->watch.names.count; i++)
        count += self->watch.hosts[i].state == state;
    return count;
}

static const char *lost_host(const struct supervisor *self)
{
    const struct words *names = &self->watch.names;
    for (size_t i = 0; i < names->count; i++)
        if (self->watch.hosts[i].state == HOST_LOST &&
            words_find(&self->running, names->words[i]) < self->running.count)
            return names->words[i];
    return NULL;
}

/* A host that was listed and answers only later is taken then. */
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
    while (attempt_is_running(attempt)) {
        host_watch_poll(&self->watch);
        follow_hostfile(self);
        if (lost_host(self) != NULL)
            return attempt->has_result ? ENDED : LOST_HOST;
        if (self->stop_signal != 0 && clock_now_ns() - self->stopped_ns > self->terms->silence_ns)
            break;
        if (attempt->checkpoints > move_after && !attempt->has_result && self->stop_signal == 0)
            return MOVES;
        if (move_after == UINT_MAX && should_move(self)) {
            move_after = attempt->checkpoints;
            attempt_ask_for_checkpoint(attempt);
        }
        const int number = pause_for(self, LOOK_NS);
        if (number != 0)
            kill(attempt->mpirun, number);
    }
    return attempt->has_result || (attempt->mpirun == 0 && attempt->status == 0) ? ENDED : DIED;
}

/* False if there is none. */
static bool choose_hosts(struct supervisor *self)
{
    host_watch_doubt(&self->watch);
    while (count_hosts(self, HOST_UNKNOWN) > 0 && self->stop_signal == 0) {
        pause_for(self, ANSWER_LOOK_NS);
        host_watch_poll(&self->watch);
    }
    struct words coming = host_watch_list(&self->watch, HOST_ANSWERS);
    if (!have_same_words(&coming, &self->running))
        self->like_failures = 0;
    words_free(&self->running);
    self->running = coming;
    self->has_new_list = false;
    if (coming.count == 0 && self->stop_signal == 0)
        command_failure("no host answers");
    return coming.count > 0;
}

static void say_hosts(const char *what, const struct words *hosts)
{
    struct words text = {0};
    words_add_joined(&text, hosts);
    if (hosts->count > 0)
        command_failure("%s %s", what, text.words[0]);
    words_free(&text);
}

static bool may_restart(struct supervisor *self, const struct attempt *attempt,
                        enum attempt_end outcome)
{
    /* A kill comes from outside, and says nothing of the job. Hydra gives the signal as it is. */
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

static int run_attempts(struct supervisor *self)
{
    for (bool first = true; choose_hosts(self) && self->stop_signal == 0; first = false) {
        struct words lost = host_watch_list(&self->watch, HOST_LOST);
        say_hosts("there is no answer from", &lost);
        words_free(&lost);
        if (!first)
            say_hosts("going on with", &self->running);
        struct attempt attempt;
        if (!attempt_start(&attempt, &self->running, &self->terms->command, &self->first_mask))
            return command_failure("%s", claim_error());
        const enum attempt_end outcome = supervise_attempt(self, &attempt);
        attempt_finish(&attempt, outcome == ENDED || outcome == DIED);
        pause_for(self, 0);
        const bool was_ended = outcome == LOST_HOST || outcome == MOVES || self->stop_signal != 0;
        if (attempt.has_result && (attempt.result != 0 || outcome != ENDED))
            return attempt.result;
        if (attempt.has_result || (attempt.status == 0 && !was_ended))
            return attempt.status;
        if (attempt.checkpoints > 0)
            setenv(SUPERVISOR_RESUME, "1", true);
        if (self->stop_signal == 0 && !may_restart(self, &attempt, outcome))
            return outcome == DIED ? attempt.status : EXIT_FAILURE;
    }
    return self->stop_signal != 0 ? EXIT_SIGNALLED + self->stop_signal : EXIT_FAILURE;
}

int run_with_restarts(const struct restart_terms *terms, struct words hosts)
{
    struct supervisor self = {.terms = terms, .watch.silence_ns = terms->silence_ns};
    (void)signal(SIGCHLD, SIG_DFL); /* if it were ignored, children would leave no status */
    sigemptyset(&self.signals);
    static const int taken[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        struct sigaction action;
        if (sigaction(taken[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) /* nohup */
            sigaddset(&self.signals, taken[i]);
    }
    sigprocmask(SIG_BLOCK, &self.signals, &self.first_mask);
    unsetenv(SUPERVISOR_RESUME);
    /* Open MPI otherwise pauses for a second before it ends a job that has failed. */
    setenv("OMPI_MCA_odls_base_sigkill_timeout", "0", false);

    host_watch_set(&self.watch, hosts);
    const int status = run_attempts(&self);
    host_watch_set(&self.watch, (struct words){0});
    free(self.watch.hosts);
    words_free(&self.running);
    return status;
}
