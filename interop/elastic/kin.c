/* A process that waits holds a read lock on the command's folder in /proc. All of them can name it,
 * nothing is left to clean up, and the lock ends with its holder. */
#include "interop/elastic/kin.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int open_folder(pid_t job)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", job);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int kin_begin_wait(pid_t job)
{
    const int folder = open_folder(job);
    if (folder >= 0)
        (void)fcntl(folder, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    return folder;
}

void kin_end_wait(int wait)
{
    if (wait < 0)
        return;
    /* Another thread may have forked meanwhile, and its child shares the lock. */
    (void)fcntl(wait, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(wait);
}

bool kin_is_waiting(pid_t job)
{
    const int folder = open_folder(job);
    if (folder < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK};
    const bool is_locked = fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(folder);
    return is_locked;
}
