/* What `claims run` does while its command runs. */
#pragma once

#include "apps/claims/run/child.h"
#include "os-shim/manager/command_link.h"

/* What the command runs in. */
struct terms {
    const struct machine *machine;
    struct command_link *link; /* NULL for a reservation */
    bool no_pause;
};

/* Returns when the child has ended. */
void supervise(struct child *child, const struct terms *terms);
