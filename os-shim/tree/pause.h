/* Pausing threads of descendants with ptrace. Unlike SIGSTOP it is hidden from their parents, and
 * the kernel lets them go when this process dies. No call here waits, and one thread makes all. */
#pragma once

#include "os-shim/tree/tree.h"

#include <signal.h>

struct pause {
    /* Those that are traced, whether or not they have stopped yet. */
    struct seized {
        pid_t id;
        bool is_first;         /* of its process */
        struct cut_call *call; /* that it is finishing before it is let go, or NULL */
    } * seized;
    size_t count;
    bool holding; /* a thread that stops is to stay so */
};

/* Note a thread's reads and writes. Call it after each sample, for threads that may be paused. */
void pause_observe(const struct tree *tree, struct tree_thread *thread);

/* Pause the runnable threads of the processes that are chosen. Returns whether that was all of
 * them.
 *
 * A pause cuts short a system call that is under way, and cut_call.h cannot mend every one. So this
 * leaves alone a thread that is not steadily runnable, that reads or writes, or that stays in the
 * kernel; and one that cannot be traced. All threads must block SIGCHLD, and it is pending
 * afterwards. */
bool pause_threads(struct pause *pause, const struct tree *tree,
                   bool (*is_chosen)(const struct tree_process *process));

/* Let all go. Those that have yet to stop or to finish a call follow in pause_take_event(), and
 * until then pause->count is not 0. */
void pause_release(struct pause *pause, struct tree *tree);

/* Pass on everything that waitid() reports. */
void pause_take_event(struct pause *pause, struct tree *tree, const siginfo_t *event);

void pause_finish(struct pause *pause);
