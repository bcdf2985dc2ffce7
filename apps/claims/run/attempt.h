/* One start of a supervised job: its mpirun, and what the job reports (net/supervisor.h). */
#pragma once

#include "apps/claims/run/mpirun.h"
#include "net/host.h"

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct attempt {
    pid_t mpirun; /* 0 once it has ended */
    int status;   /* mpirun's then, as a shell gives it */
    unsigned checkpoints;
    int last_saved;  /* the key of the last of those */
    bool has_result; /* the app has ended by its own choice */
    int result;

    size_t ranks_known; /* which have their process ids in `pids` */
    pid_t pids[MOST_HOSTS];

    bool starts_here;
    int first_rank; /* a pidfd, if rank 0 is known and on this machine; otherwise -1 */
    off_t report_read;
    char folder[PATH_MAX]; /* empty if there is none */
};

/* False, with the cause in claim_error(), if the job can make no reports. It can still start. */
bool attempt_prepare(struct attempt *attempt, const struct words *hosts);

/* A word in the environment of its ranks, and of no other job's. */
const char *attempt_mark(const struct attempt *attempt);

/* mpirun gets the signal mask `mask`, and a process group of its own: on a Ctrl-C it would end the
 * ranks before the app can save. False, with the cause, if nothing started. */
bool attempt_start(struct attempt *attempt, const struct words *hosts,
                   const struct job_command *command, const sigset_t *mask);

/* Bring the fields up to date. False once the job has ended, even if mpirun lives on. */
bool attempt_is_running(struct attempt *attempt);

bool attempt_mpirun_has_ended(struct attempt *attempt);

void attempt_ask_for_checkpoint(struct attempt *attempt);

/* Send a signal to rank 0 itself. False unless it runs on this machine. */
bool attempt_signal_app(const struct attempt *attempt, int number);

/* End what is left of it. Unless `tells_mpirun`, that may learn of it from rank 0's death. */
void attempt_finish(struct attempt *attempt, bool tells_mpirun);
