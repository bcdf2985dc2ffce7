/* Saving an array as a .npy file. */
#include "base/error.h"
#include "dist/io/ragged_file.h"

#include <claims/file.h>
#include <claims/npy.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static claim_status write_all(int file, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(file, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
        done += written > 0 ? (size_t)written : 0;
    }
    return CLAIM_OK;
}

static claim_status write_array(int file, claim_array array, const claim_array_info *info)
{
    const size_t batch = npy_batch(info->size, info->element_size);
    char *buffer = malloc(batch * info->element_size + NPY_HEADER_WRITTEN);
    if (buffer == NULL)
        return FAIL_NO_MEMORY("writing it");
    claim_status status = write_all(file, buffer, npy_format(info, buffer));
    for (size_t first = 0; first < info->size && status == CLAIM_OK; first += batch) {
        const size_t count = info->size - first < batch ? info->size - first : batch;
        status = claim_array_get(array, first, count, buffer);
        if (status == CLAIM_OK)
            status = write_all(file, buffer, count * info->element_size);
    }
    free(buffer);
    return status;
}

claim_status claim_array_save(claim_array array, const char *path)
{
    if (path == NULL)
        return FAIL(CLAIM_INVALID, "saving an array needs a path");
    claim_array_info info;
    claim_file *file = NULL;
    claim_status status = claim_array_inspect(array, &info);
    if (status == CLAIM_OK)
        status = claim_file_create(path, CLAIM_FILE_LOCAL, &file);
    if (status != CLAIM_OK)
        return status;
    status = is_ragged(array) ? ragged_write(claim_file_descriptor(file), array)
                              : write_array(claim_file_descriptor(file), array, &info);
    status = status == CLAIM_OK ? claim_file_commit(file)
                                : FAIL(status, "cannot save %.200s: %s", path, claim_error());
    claim_file_close(file);
    return status;
}
