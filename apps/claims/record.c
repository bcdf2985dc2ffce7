/* claims record */
#include "apps/claims/command.h"
#include "apps/claims/svg_file.h"
#include "apps/claims/timeline.h"
#include "os-shim/machine.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_SIGNALLED = 128 }; /* as in a shell */

/* Reading changes in batches keeps the recorder off the cores that it watches. */
enum { BATCH_MS = 10, RETRY_MS = 100 };

struct recording {
    struct observer *observer; /* NULL between one manager and the next */
    struct timeline *timeline;
    int64_t clock_offset_ns; /* the manager's clock less ours; time namespaces differ */
    int signals;
    pid_t child; /* or 0 */
    int exit_status;
    unsigned char lender_counts[MACHINE_MAX_CPUS]; /* by core; a rise is a loan */
};

static void hang_up(struct recording *recording)
{
    if (recording->observer)
        observer_close(recording->observer);
    recording->observer = NULL;
}

/* False, with the reason in claim_error(), unless it now follows a manager. */
static bool follow(struct recording *recording, bool start_manager, struct snapshot *start)
{
    if (observer_open(start_manager, &recording->observer) != CLAIM_OK)
        recording->observer = NULL;
    if (recording->observer && observer_follow(recording->observer, start) != CLAIM_OK)
        hang_up(recording);
    if (recording->observer)
        recording->clock_offset_ns = start->time_ns - clock_now_ns();
    return recording->observer != NULL;
}

static void note_lenders(struct recording *recording, unsigned core, unsigned count)
{
    if (core >= MACHINE_MAX_CPUS)
        return;
    if (count > recording->lender_counts[core])
        timeline_note_loan(recording->timeline, core);
    recording->lender_counts[core] = (unsigned char)count;
}

static void note_snapshot(struct recording *recording, const struct snapshot *snapshot)
{
    for (unsigned core = 0; core < snapshot->core_count; core++) {
        int claim = snapshot->cores[core].claim;
        timeline_set(recording->timeline, snapshot->time_ns - recording->clock_offset_ns, core,
                     claim == SEEN_FREE ? NULL : &snapshot->claims[claim].process);
        note_lenders(recording, core, snapshot->cores[core].lender_count);
    }
}

/* Grants outlive a manager, so they stand until its successor says otherwise. */
static void catch_up(struct recording *recording)
{
    struct snapshot snapshot;
    if (!recording->observer && follow(recording, false, &snapshot))
        note_snapshot(recording, &snapshot);
    int64_t until_ns = clock_now_ns();
    while (recording->observer) {
        const struct core_change *change = NULL;
        if (observer_next(recording->observer, &change) != CLAIM_OK)
            hang_up(recording);
        if (!recording->observer || !change)
            return;
        int64_t time_ns = change->time_ns - recording->clock_offset_ns;
        timeline_set(recording->timeline, time_ns, change->core,
                     change->held ? &change->process : NULL);
        note_lenders(recording, change->core, change->lender_count);
        if (time_ns > until_ns + RETRY_MS * INT64_C(1000000))
            return; /* A flood of changes must not keep signals waiting. */
    }
}

/* True if the recording is over. */
static bool take_signal(struct recording *recording)
{
    struct signalfd_siginfo info;
    if (read(recording->signals, &info, sizeof info) != sizeof info)
        return false;
    if (!recording->child)
        return info.ssi_signo != SIGCHLD;
    /* A signal from the terminal has reached the child too, so it is not passed on. */
    if (info.ssi_signo != SIGCHLD && info.ssi_code != SI_KERNEL)
        kill(recording->child, (int)info.ssi_signo);
    int status;
    if (waitpid(recording->child, &status, WNOHANG) != recording->child)
        return false;
    recording->exit_status =
        WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
    return true;
}

static void record_until_the_end(struct recording *recording)
{
    while (!take_signal(recording)) {
        catch_up(recording);
        struct pollfd watched[] = {
            {.fd = recording->signals, .events = POLLIN},
            {.fd = recording->observer ? observer_descriptor(recording->observer) : -1,
             .events = POLLIN},
        };
        if (poll(watched, 1, BATCH_MS) == 0)
            poll(watched, 2, recording->observer ? -1 : RETRY_MS);
    }
    /* Look twice at the end: the first look may only find that the manager has gone, and the second
     * then finds its successor. */
    for (int look = 0; look < 2; look++)
        catch_up(recording);
    int64_t end_ns = clock_now_ns();
    poll(NULL, 0, BATCH_MS); /* The last changes may be on their way. */
    catch_up(recording);
    timeline_close(recording->timeline, end_ns);
}

/* Signals that end the recording are read from a descriptor. `before` gets the old mask. */
static int watch_signals(sigset_t *before)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&set, numbers[i]);
    /* A blocked signal is queued even if it is ignored, as SIGHUP is under nohup. */
    struct sigaction hang_up_action;
    if (sigaction(SIGHUP, NULL, &hang_up_action) == 0 && hang_up_action.sa_handler == SIG_IGN)
        sigdelset(&set, SIGHUP);
    (void)signal(SIGCHLD, SIG_DFL); /* If it were ignored, the child's status would be lost. */
    sigprocmask(SIG_BLOCK, &set, before);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Returns 0, or the exit status for a command that did not start. */
static int spawn(char *const *words, const sigset_t *mask, pid_t *child)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawnp(child, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    return error ? command_cannot_run(words[0], error) : 0;
}

/* Fills the timeline. Returns 0, or the exit status if the recording could not begin. */
static int record(struct recording *recording, char *const *words)
{
    sigset_t mask;
    recording->signals = watch_signals(&mask);
    if (recording->signals < 0)
        return command_failure("cannot watch for signals: %s", strerror(errno));
    int failure = words[0] ? spawn(words, &mask, &recording->child) : 0;
    if (!words[0])
        (void)fputs("Recording until Ctrl-C.\n", stderr);
    if (!failure)
        record_until_the_end(recording);
    close(recording->signals);
    return failure;
}

static int record_to_file(struct recording *recording, const char *path, char *const *words)
{
    struct svg_file file;
    int failure = svg_open(path, &file);
    if (failure)
        return failure;
    failure = record(recording, words);
    if (failure) {
        (void)svg_close(&file, false);
        return failure;
    }
    timeline_draw(recording->timeline, file.stream);
    failure = svg_close(&file, true);
    timeline_tell(recording->timeline, stderr);
    return recording->exit_status ? recording->exit_status : failure;
}

static int run_record(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, HELP_OPTION, {0}};
    const char *path = NULL;
    while (command_option(&record_command, argc, argv, "o:", options) == 'o')
        path = optarg;
    if (!path)
        return command_misuse(&record_command, "record needs -o FILE");

    struct recording recording = {0};
    struct snapshot start;
    if (!follow(&recording, optind < argc, &start))
        return command_failure("%s", claim_error());
    recording.timeline =
        timeline_create(start.core_count, start.time_ns - recording.clock_offset_ns);
    int result;
    if (recording.timeline) {
        note_snapshot(&recording, &start);
        result = record_to_file(&recording, path, argv + optind);
    } else {
        result = command_failure("there is no memory for the timeline");
    }
    timeline_free(recording.timeline);
    hang_up(&recording);
    return result;
}

const struct command record_command = {
    .name = "record",
    .arguments = "-o FILE [-- COMMAND...]",
    .summary = "Draw a timeline of the cores by holder, as SVG",
    .details = "It records until COMMAND ends, and exits with its status; without one, until\n"
               "Ctrl-C. A short account goes to standard error.\n\n"
               "  -o, --output FILE   where the picture goes\n",
    .run = run_record,
};
