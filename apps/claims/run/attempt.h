/* One start of a supervised job: its mpirun, and what the job reports (net/supervisor.h). */
#pragma once

#include "apps/claims/run/mpirun.h"

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct attempt {
    pid_t mpirun; /* 0 once it has ended */
    int status;   /* mpirun's then, as a shell gives it */
    unsigned checkpoints;
    bool has_result; /* the app has ended by its own choice */
    int result;

    bool starts_here;
    int first_rank; /* a pidfd, if rank 0 is known and on this machine; otherwise -1 */
    off_t report_read;
    char folder[PATH_MAX];
};

/* mpirun gets the signal mask `mask`. False, with the cause in claim_error(), if nothing started.
 */
bool attempt_start(struct attempt *attempt, const struct words *hosts,
                   const struct job_command *command, const sigset_t *mask);

/* Bring the fields up to date. False once the job has ended, even if mpirun lives on. */
bool attempt_is_running(struct attempt *attempt);

void attempt_ask_for_checkpoint(struct attempt *attempt);

/* End what is left of it. With `gently`, mpirun first gets some time to end by itself. */
void attempt_finish(struct attempt *attempt, bool gently);
