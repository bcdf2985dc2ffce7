/* The mpirun command for a job, in the words of Open MPI or of MPICH: whichever is in PATH. */
#pragma once

#include "apps/claims/run/words.h"

struct job_command {
    const char *program;
    char *const *arguments;
};

/* One rank on each host, in their order. Its settings go into the environment. */
struct words mpirun_command(const struct words *hosts, const struct job_command *command);

/* The signal by which mpirun ends with all its ranks, even those that catch signals. */
int mpirun_fatal_signal(void);
