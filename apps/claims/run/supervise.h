/* What `claims run` does while its command runs. Once in a process. */
#pragma once

#include "apps/claims/run/child.h"
#include "manager/client/command_link.h"

/* What the command runs in. */
struct terms {
    const struct machine *machine;
    struct command_link *link; /* NULL without a shared claim */
    bool no_pause;
    int64_t time_ns; /* INT64_MAX for no limit */
};

/* Before a reservation is asked for: answer the manager for the whole command from now on. */
void supervise_prepare(void);

/* Returns when the child has ended: true if that was by itself, and not for lack of time. */
bool supervise(struct child *child, const struct terms *terms);
