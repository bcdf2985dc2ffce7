/* claims run --hosts: staying beside a job, to end it if mpirun does not. With --restart or
 * --hostfile, also starting it again when it has died or its hosts change. */
#pragma once

#include "apps/claims/run/mpirun.h"

#include <stdbool.h>
#include <stdint.h>

struct restart_terms {
    struct job_command command;
    bool judges_hosts;    /* otherwise it starts once, on all hosts, whether they answer or not */
    const char *hostfile; /* or NULL */
    unsigned restarts;
    int64_t silence_ns;
};

/* Takes over `hosts`. Returns the exit status. */
int run_supervised(const struct restart_terms *terms, struct words hosts);
