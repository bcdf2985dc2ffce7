/* A save writes a new file beside the old one, and renames it over that once it is on disk. */
#include "base/error.h"
#include "dist/io/npy_header.h"

#include <claims/npy.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static claim_status fail_as_errno(void)
{
    return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
}

static claim_status write_all(int file, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(file, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return fail_as_errno();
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
    return status == CLAIM_OK && fsync(file) != 0 ? fail_as_errno() : status;
}

/* The length of a path's folder, with its slash. */
static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? 0 : (size_t)(slash - path) + 1;
}

/* The file that a write to `path` would reach, whether it exists or not: links stay links. */
static claim_status follow_links(const char *path, char out[PATH_MAX])
{
    enum { MOST_LINKS = 40 };
    char link[PATH_MAX];
    for (size_t links = 0, kept = 0; links <= MOST_LINKS; links++) {
        if ((size_t)snprintf(out + kept, PATH_MAX - kept, "%s", path) >= PATH_MAX - kept)
            return FAIL(CLAIM_SYSTEM, "%s", strerror(ENAMETOOLONG));
        const ssize_t length = readlink(out, link, sizeof link - 1);
        if (length < 0)
            return CLAIM_OK;
        link[length] = '\0';
        kept = link[0] == '/' ? 0 : folder_length(out);
        path = link;
    }
    return FAIL(CLAIM_SYSTEM, "%s", strerror(ELOOP));
}

enum { DRAFT_NAME_CAPACITY = 48 };

static int create_draft(int folder, mode_t mode, char name[DRAFT_NAME_CAPACITY])
{
    static atomic_uint drafts;
    int file;
    do {
        (void)snprintf(name, DRAFT_NAME_CAPACITY, ".claims-%d-%u.tmp", (int)getpid(), drafts++);
        file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (file < 0 && errno == EEXIST);
    return file;
}

static claim_status replace(int folder, const char *name, claim_array array,
                            const claim_array_info *info)
{
    struct stat old;
    const bool exists = fstatat(folder, name, &old, AT_EMPTY_PATH) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return FAIL(CLAIM_INVALID, "it is not a regular file");
    char draft[DRAFT_NAME_CAPACITY];
    const mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    const int file = create_draft(folder, mode, draft);
    if (file < 0)
        return fail_as_errno();
    if (exists)
        fchmod(file, mode); /* whatever the umask */
    claim_status status = write_array(file, array, info);
    if (close(file) != 0 && status == CLAIM_OK)
        status = fail_as_errno();
    if (status == CLAIM_OK && renameat(folder, draft, folder, name) != 0)
        status = fail_as_errno();
    if (status == CLAIM_OK)
        fsync(folder); /* some file systems cannot, and the file is in place either way */
    else
        unlinkat(folder, draft, 0);
    return status;
}

static claim_status save(claim_array array, const claim_array_info *info, const char *path)
{
    char target[PATH_MAX], folder_path[PATH_MAX + 1];
    claim_status status = follow_links(path, target);
    if (status != CLAIM_OK)
        return status;
    const size_t length = folder_length(target);
    (void)snprintf(folder_path, sizeof folder_path, "%.*s.", (int)length, target);
    const int folder = open(folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return fail_as_errno();
    status = replace(folder, target + length, array, info);
    close(folder);
    return status;
}

claim_status claim_array_save(claim_array array, const char *path)
{
    if (path == NULL)
        return FAIL(CLAIM_INVALID, "saving an array needs a path");
    claim_array_info info;
    claim_status status = claim_array_inspect(array, &info);
    if (status != CLAIM_OK)
        return status;
    status = save(array, &info, path);
    return status == CLAIM_OK ? status
                              : FAIL(status, "cannot save %.200s: %s", path, claim_error());
}
