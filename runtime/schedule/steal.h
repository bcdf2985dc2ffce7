/* Finding an activity that another worker spawned, or that was sent here. */
#pragma once

#include "runtime/schedule/worker.h"

enum steal_result {
    FOUND_NOTHING,
    FOUND_AND_RAN,
    FOUND_OTHER_WORK,   /* which must not run on this stack */
    FOUND_AWAITED_WORK, /* the same, and someone is known to wait for it */
};

/* One short look each. For a worker with an empty stack: */
enum steal_result steal_any(struct worker *self);

/* For one that waits, and may run only what is inside `within`; nothing if that is NULL. */
enum steal_result steal_within(struct worker *self, const struct scope *within);

/* For a waiting worker, when no new thread can be started: run a team member or an urgent message
 * on this stack, although it is not part of what the worker waits for. Otherwise it would never
 * run. */
bool steal_awaited(struct worker *self);
