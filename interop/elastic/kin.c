/* A state is a read lock on one byte of the command's folder in /proc. All of them can name it,
 * nothing is left to clean up, and the lock ends with its holder. */
#include "interop/elastic/kin.h"

#include "os-shim/manager/descriptor.h"

#include <stdio.h>

static int open_folder(pid_t job)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", job);
    return descriptor_above_streams(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int kin_enter(pid_t job, enum kin_state state)
{
    const int folder = open_folder(job);
    if (folder >= 0)
        (void)fcntl(folder, F_OFD_SETLK,
                    &(struct flock){.l_type = F_RDLCK, .l_start = state, .l_len = 1});
    return folder;
}

void kin_leave(int entry)
{
    if (entry < 0)
        return;
    /* Another thread may have forked meanwhile, and its child shares the lock. */
    (void)fcntl(entry, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(entry);
}

bool kin_has_other(int entry, enum kin_state state)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = state, .l_len = 1};
    return entry >= 0 && fcntl(entry, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool kin_is_waiting(pid_t job)
{
    const int folder = open_folder(job);
    const bool is_waiting = kin_has_other(folder, KIN_WAITING);
    kin_leave(folder);
    return is_waiting;
}
