/* A process that execs from an activity comes back with the mask of one worker. So the manager
 * remembers the masks of the last holders that hung up and lived on. */
#pragma once

#include "os-shim/manager/ledger.h"

enum { MOST_RESTARTS = 256 };

/* All zero is empty. */
struct restarts {
    unsigned next;
    struct restart {
        struct process_id id;
        hwloc_cpuset_t given, held;
    } recent[MOST_RESTARTS];
};

void restarts_note(struct restarts *restarts, const struct ledger *ledger,
                   const struct holder *holder);

/* What it was given before, if its mask now lies within the cores that it then held; or NULL. */
hwloc_const_cpuset_t restarts_find_mask(const struct restarts *restarts,
                                        const struct holder *holder);

void restarts_finish(struct restarts *restarts);
