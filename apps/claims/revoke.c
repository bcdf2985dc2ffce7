/* claims revoke */
#include "apps/claims/command.h"
#include "apps/claims/text.h"
#include "manager/client/observer.h"

#include <stdio.h>
#include <stdlib.h>

static int revoke_claims(pid_t pid)
{
    struct observer *observer;
    if (observer_open(false, &observer) != CLAIM_OK || !observer)
        return command_failure("%s", claim_error());
    unsigned cores;
    const claim_status status = observer_revoke(observer, pid, &cores);
    observer_close(observer);
    if (status != CLAIM_OK)
        return command_failure("%s", claim_error());
    printf("Revoked %u core%s of pid %d.\n", cores, plural(cores), pid);
    return EXIT_SUCCESS;
}

static int run_revoke(int argc, char **argv)
{
    return revoke_claims(command_only_pid(&revoke_command, argc, argv));
}

const struct command revoke_command = {
    .name = "revoke",
    .arguments = "PID",
    .summary = "Give a process's cores to whoever waits for them",
    .details = "PID is as 'claims status' shows it. The command of a reservation is ended, as if\n"
               "its time were up. A Claims program or a shared command runs on, and keeps nobody\n"
               "waiting any more.\n"
               "Users may revoke their own processes; root and the manager's user, anyone's.\n",
    .run = run_revoke,
};
