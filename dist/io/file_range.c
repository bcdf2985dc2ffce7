#include "dist/io/file_range.h"

#include "base/error.h"

#include <errno.h>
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
