/* A second process in this one's process group, which takes no signals. The command is in that
 * group too, so a signal that the witness also has was sent to the group, and has reached the
 * command already. Nothing else tells kill(-group) from kill(pid). */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct witness;

/* Call with all signals blocked. NULL if no process can be started; the other calls accept NULL.
 * The witness shares this process's descriptors, dies with it, and is hidden from a plain
 * wait(). It passes on to `child`, unless that is 0, a SIGSTOP that only this process has got. */
struct witness *witness_start(pid_t child);
void witness_end(struct witness *witness);

/* 0 for none. */
pid_t witness_pid(const struct witness *witness);

/* Whether the witness has that signal from that sender too. The question consumes the signal. */
bool witness_also_got(struct witness *witness, int signal, pid_t sender);

/* While this process is stopped: continue it as soon as the child is not stopped. */
void witness_watch(struct witness *witness, bool watches);
