#include "net/supervisor.h"

#include "os-shim/sleep.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[PATH_MAX];
static int last_saved;
static _Atomic int64_t next_look_ns;

/* For each use, because NFS shows a change only to those who open the file after it. */
static int open_file(const char *name, int flags)
{
    char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return folder[0] != '\0' ? open(path, flags | O_CLOEXEC) : -1;
}

void supervisor_connect(void)
{
    const char *name = getenv(SUPERVISOR_FOLDER);
    const char *resume = getenv(SUPERVISOR_RESUME);
    if (name != NULL) {
        (void)snprintf(folder, sizeof folder, "%s", name);
        last_saved = resume != NULL ? (int)strtol(resume, NULL, 10) : 0;
        unsetenv(SUPERVISOR_FOLDER); /* a job that this one starts is not supervised */
    }
    supervisor_tell(SUPERVISOR_BEGAN, getpid());
}

void supervisor_tell(enum supervisor_event event, int number)
{
    const int report = open_file(SUPERVISOR_REPORT, O_WRONLY | O_APPEND);
    if (report < 0)
        return;
    (void)dprintf(report, "%c%d\n", (char)event, number);
    close(report);
}

/* Each look may be a call to a file server, so they are spaced out. */
bool supervisor_wants_checkpoint(void)
{
    if (folder[0] == '\0' || clock_coarse_ns() < atomic_load(&next_look_ns))
        return false;
    const int request = open_file(SUPERVISOR_REQUEST, O_RDONLY);
    const bool wanted = request >= 0 && read(request, &(char){0}, 1) == 1;
    if (request >= 0)
        close(request);
    if (!wanted)
        atomic_store(&next_look_ns, clock_coarse_ns() + POLL_NS);
    return wanted;
}

int supervisor_last_saved(void)
{
    return last_saved;
}

void supervisor_forget(void)
{
    folder[0] = '\0';
    last_saved = 0;
}
