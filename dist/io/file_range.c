#include "dist/io/file_range.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

claim_status read_at(int file, void *into, size_t size, size_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = pread(file, (char *)into + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return FAIL(CLAIM_INVALID, "it is cut short, at byte %zu", offset + done);
        if (got < 0 && errno != EINTR)
            return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
        done += got > 0 ? (size_t)got : 0;
    }
    return CLAIM_OK;
}

claim_status write_at(int file, const void *from, size_t size, size_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written =
            pwrite(file, (const char *)from + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
        done += written > 0 ? (size_t)written : 0;
    }
    return CLAIM_OK;
}

claim_status copy_runs_at(int file, bool writes, const struct iovec *runs, int count, size_t offset)
{
    const ssize_t copied = (writes ? pwritev : preadv)(file, runs, count, (off_t)offset);
    /* Whatever cut that short shows again in the runs that it did not finish. */
    const size_t reached = offset + (copied > 0 ? (size_t)copied : 0);
    claim_status status = CLAIM_OK;
    for (const struct iovec *run = runs; run < runs + count && status == CLAIM_OK; run++) {
        if (offset + run->iov_len > reached)
            status = writes ? write_at(file, run->iov_base, run->iov_len, offset)
                            : read_at(file, run->iov_base, run->iov_len, offset);
        offset += run->iov_len;
    }
    return status;
}

claim_status open_for_copy(const char *path, bool writes, int *file)
{
    /* Without O_NONBLOCK, a pipe in the file's place would hang the open. */
    const int flags = writes ? O_RDWR | O_CREAT | O_EXCL : O_RDONLY | O_NONBLOCK;
    *file = open(path, flags | O_CLOEXEC, 0666);
    if (*file >= 0)
        return CLAIM_OK;
    return FAIL(errno == ENOENT && !writes ? CLAIM_INVALID : CLAIM_SYSTEM, "%s", strerror(errno));
}

claim_status close_after_copy(int file, bool syncs, claim_status status)
{
    if (status == CLAIM_OK && syncs && fdatasync(file) != 0)
        status = FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    close(file);
    return status;
}
