/* The processes of one `claims run --elastic` that make claims. `job` is the command's pid. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum kin_state {
    KIN_PRESENT, /* together they must keep to the command's number of cores */
    KIN_WAITING, /* they may wait for each other, as ranks or the stages of a pipeline do, so none
                    may keep another in line for ever */
};

/* Let the others see that this one is in `state`, until kin_leave() is given the result. In the
 * child of a fork, close() lets go of it and leaves the parent's standing. -1 is a failure. */
int kin_enter(pid_t job, enum kin_state state);
void kin_leave(int entry);

/* Whether one besides the maker of `entry` is in `state`. */
bool kin_has_other(int entry, enum kin_state state);

bool kin_is_waiting(pid_t job);
