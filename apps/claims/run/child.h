/* The command as a child that nobody can tell from this process: it gets its signals, and this
 * process stops and ends as it does. For the main thread; others must block all signals. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct child {
    pid_t pid;
    int signals;          /* readable when there is something for child_pass_signals() */
    int stop_signal;      /* while it is stopped and this process has yet to follow; otherwise 0 */
    bool has_passed_stop; /* and no SIGCONT since */
    bool has_ended;
    siginfo_t end;

    struct witness *witness;
    int *inherited; /* descriptors */
    size_t inherited_count;
};

/* Before this process opens descriptors that it keeps. */
void child_init(struct child *child);

/* Returns 0, or why there is no process. A child that cannot exec says so and exits as a shell's
 * would. From here on this process takes no signal, and has none of its inherited descriptors, so
 * that a pipe closes when the command closes it. */
int child_start(struct child *child, const char *program, char *const *words);

/* Pass on the signals that have come, unless the command got them too. True if there was any. */
bool child_pass_signals(struct child *child);

/* Collect what has become of one child, adopted orphan or traced thread. False if nothing has. */
bool child_next_event(struct child *child, siginfo_t *event);

/* Stop as the command has. Returns when either is continued. */
void child_follow_stop(struct child *child);

/* Print a line on the command's standard error, if that can be had and takes it at once. */
void child_tell(const struct child *child, const char *message);

void child_finish(struct child *child);

/* After it has ended and child_finish(): returns its exit status, or dies of its signal. */
int child_follow_end(const struct child *child);
