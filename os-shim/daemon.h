/* Starting a daemon from a library, so that the program gets no child and no signal. */
#pragma once

/* Runs the file arguments[0] in a session of its own, with all signals blocked, and waits until it
 * has detached or ended. Returns 0 and sets `wait_status`, or returns an error number. */
int daemon_launch(const char *const *arguments, const char *const *environment, int *wait_status);
