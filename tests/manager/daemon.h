/* A claimsd of the test's own, which dies with the test. Does not need Criterion. */
#pragma once

#include "manager/client/observer.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
_Noreturn void give_up(const char *condition, const char *file, int line);

/* Waits for another process to catch up, for at most 10 s. */
#define EVENTUALLY(condition)                                                                      \
    for (int attempt = 0; !(condition); attempt++)                                                 \
    pause_or_fail(attempt, #condition, __FILE__, __LINE__)
void pause_or_fail(int attempt, const char *condition, const char *file, int line);

/* The path of a program, given relative to the top of the build tree. Valid until the next call. */
const char *built(const char *program);

/* As fork(), but the child is killed when its parent ends. */
pid_t fork_dependant(void);

/* Set the environment to a simulated machine that no other process has, or to the real one if
 * `cores` is 0; and to a socket in a new folder. */
void daemon_prepare(unsigned cores);

/* `option` may be NULL. Returns once it answers. */
pid_t daemon_start(const char *option);

/* Returns its wait status. */
int daemon_signal(int signal);

/* End it once every core is free, which leaves no record, and remove the folder. */
void daemon_finish(void);

/* False if no manager answers. Valid until the next call. */
bool look(struct snapshot *out);

/* What a manager says. -1 if none answers. */
int free_cores(void);
int waiters(void);
pid_t manager_pid(void);
