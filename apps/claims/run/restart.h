/* claims run --restart and --hostfile: starting a job again when it has died or its hosts change.
 */
#pragma once

#include "apps/claims/run/mpirun.h"

#include <stdint.h>

struct restart_terms {
    struct job_command command;
    const char *hostfile; /* or NULL */
    unsigned restarts;
    int64_t silence_ns;
};

/* Takes over `hosts`. Returns the exit status. */
int run_with_restarts(const struct restart_terms *terms, struct words hosts);
