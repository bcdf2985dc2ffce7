#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

static bool fits(int length)
{
    errno = ENAMETOOLONG;
    return length < PATH_MAX;
}

bool draft_aim(struct draft_file *draft, const char *name, const char *suffix, struct fault *fault)
{
    char given[PATH_MAX], folder[PATH_MAX], resolved[PATH_MAX];
    if (!fits(snprintf(given, sizeof given, "%s%s", name, suffix)))
        return fail_errno(fault, "write", name);
    if (realpath(given, draft->path) != NULL)
        return true;
    return (fits(snprintf(folder, sizeof folder, "%.*s.", folder_length(given), given)) &&
            realpath(folder, resolved) != NULL &&
            fits(snprintf(draft->path, sizeof draft->path, "%s/%s", resolved, basename(given)))) ||
           fail_errno(fault, "write", given);
}

int draft_create(struct draft_file *draft, struct fault *fault)
{
    struct stat old;
    const bool replaces = stat(draft->path, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode)) {
        fail(fault, CLAIM_INVALID, "%s is not a regular file", draft->path);
        return -1;
    }
    /* Not mkstemp(), which ignores the umask. */
    uint64_t tag;
    int fd = -1;
    if (getentropy(&tag, sizeof tag) == 0 &&
        fits(snprintf(draft->temporary, sizeof draft->temporary, "%.*s.claims-pfb-%016" PRIx64,
                      folder_length(draft->path), draft->path, tag))) {
        atomic_store(&draft->exists, true);
        fd = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        atomic_store(&draft->exists, fd >= 0);
    }
    if (fd < 0)
        fail_errno(fault, "write", draft->path);
    else if (replaces)
        (void)fchmod(fd, (old.st_mode & ACCESSPERMS) | S_IWUSR);
    return fd;
}

bool draft_sync(const struct draft_file *draft, struct fault *fault)
{
    if (!atomic_load(&draft->exists))
        return true;
    const int fd = open(draft->temporary, O_WRONLY | O_CLOEXEC);
    const bool synced = (fd >= 0 && fdatasync(fd) == 0) || fail_errno(fault, "write", draft->path);
    if (fd >= 0)
        (void)close(fd);
    return synced;
}

bool draft_commit(struct draft_file *draft, struct fault *fault)
{
    if (atomic_load(&draft->exists) && rename(draft->temporary, draft->path) != 0)
        return fail_errno(fault, "write", draft->path);
    atomic_store(&draft->exists, false);
    return true;
}

void draft_discard(struct draft_file *draft)
{
    if (atomic_load(&draft->exists))
        (void)unlink(draft->temporary);
    atomic_store(&draft->exists, false);
}
