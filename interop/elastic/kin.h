/* The processes of one `claims run --elastic`. They may wait for each other, as ranks or the stages
 * of a pipeline do, so none may keep another in line for ever. `job` is the command's pid. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Let the others see that this one is in line, until kin_end_wait() is given the result. */
int kin_begin_wait(pid_t job);
void kin_end_wait(int wait);

bool kin_is_waiting(pid_t job);
