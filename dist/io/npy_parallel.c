#include "dist/io/npy_parallel.h"

#include "base/error.h"
#include "dist/io/checksum.h"
#include "dist/io/file_range.h"
#include "dist/io/npy_load.h"
#include "dist/io/ragged_file.h"

#include <claims.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A chunk stays in a core's cache between its copy, its checksum and its system call. */
enum { CHUNK_BYTES = 512 << 10 };

/* One place's share of the work, as a plain value. */
struct file_share {
    claim_array array;
    claim_place owner; /* id 0 for all chunks */
    size_t elements, element_size, chunk_elements, header_size;
    bool writes, found_no_file;
    _Atomic uint64_t checksum, elements_done;
    int file;
    char path[PATH_MAX];
};

static claim_status copy_chunk(struct file_share *share, size_t first, void *buffer)
{
    const size_t left = share->elements - first;
    const size_t count = left < share->chunk_elements ? left : share->chunk_elements;
    const size_t size = count * share->element_size;
    const size_t offset = share->header_size + first * share->element_size;
    claim_status status = share->writes ? claim_array_get(share->array, first, count, buffer)
                                        : read_at(share->file, buffer, size, offset);
    if (status != CLAIM_OK)
        return status;
    atomic_fetch_add(&share->checksum, checksum_of(buffer, size, offset));
    atomic_fetch_add(&share->elements_done, count);
    if (!share->writes)
        return claim_array_put(share->array, first, count, buffer);
    status = write_at(share->file, buffer, size, offset);
    /* The disk then works while we do. A failure shows in the final sync. */
    (void)sync_file_range(share->file, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
    return status;
}

static claim_status copy_chunks(struct file_share *share, size_t begin, size_t end)
{
    void *buffer = malloc(share->chunk_elements * share->element_size);
    claim_status status = buffer != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a buffer");
    for (size_t chunk = begin; chunk < end && status == CLAIM_OK; chunk++) {
        const size_t first = chunk * share->chunk_elements;
        if (share->owner.id == 0 || claim_array_owner(share->array, first).id == share->owner.id)
            status = copy_chunk(share, first, buffer);
    }
    free(buffer);
    return status;
}

static void report(claim_status status)
{
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

static void copy_range(size_t begin, size_t end, void *share)
{
    report(copy_chunks(share, begin, end));
}

static claim_status copy_share(struct file_share *share)
{
    share->file = open(share->path, (share->writes ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    share->found_no_file = share->file < 0;
    if (share->file < 0)
        return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    const size_t chunks = (share->elements + share->chunk_elements - 1) / share->chunk_elements;
    claim_status status = share->owner.id != 0 ? claim_for(0, chunks, copy_range, share)
                                               : copy_chunks(share, 0, chunks);
    if (status == CLAIM_OK && share->writes && fdatasync(share->file) != 0)
        status = FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    close(share->file);
    return status;
}

static void copy_own_share(void *arg)
{
    struct file_share *share = arg;
    const claim_status status = copy_share(share);
    report(share->found_no_file ? CLAIM_OK : status);
}

struct share_order {
    struct file_share *whole;
    claim_place place;
};

static void order_share(void *arg)
{
    const struct share_order *order = arg;
    struct file_share share;
    memcpy(&share, order->whole, offsetof(struct file_share, checksum));
    memcpy(share.path, order->whole->path, sizeof share.path);
    share.owner = order->place;
    share.checksum = share.elements_done = 0;
    claim_status status = claim_at(share.owner, copy_own_share, &share, sizeof share);
    if (status == CLAIM_OK && share.found_no_file)
        status = copy_share(&share);
    atomic_fetch_add(&order->whole->checksum, share.checksum);
    atomic_fetch_add(&order->whole->elements_done, share.elements_done);
    report(status);
}

/* Outside the array's claim its places are out of reach, and in a team their cores are taken. */
static claim_status copy_shares(struct file_share *whole, claim_t claim)
{
    if (claim_current().id != claim.id || claim_team_size() > 1)
        return copy_share(whole);
    claim_scope scope;
    claim_finish_begin(&scope);
    for (unsigned i = 0; i < claim_places(claim); i++) {
        struct share_order order = {whole, claim_nth_place(claim, i)};
        claim_async(order_share, &order, sizeof order);
    }
    return claim_finish_end(&scope);
}

static claim_status copy_elements(claim_array array, const claim_array_info *info, const char *path,
                                  bool writes, uint64_t *checksum)
{
    struct file_share whole = {.array = array,
                               .elements = info->size,
                               .element_size = info->element_size,
                               .chunk_elements = (CHUNK_BYTES - 1) / info->element_size + 1,
                               .header_size = npy_format(info, (char[NPY_HEADER_WRITTEN]){0}),
                               .writes = writes};
    (void)snprintf(whole.path, sizeof whole.path, "%s", path);
    const claim_status status = copy_shares(&whole, info->claim);
    *checksum = whole.checksum;
    if (status == CLAIM_OK && whole.elements_done != info->size)
        return FAIL(CLAIM_BUSY, "the array moved meanwhile");
    return status;
}

static claim_status sum_file(int file, uint64_t *checksum)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    char *buffer = malloc(CHUNK_BYTES);
    claim_status status = buffer != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a buffer");
    *checksum = 0;
    for (size_t at = 0, end = (size_t)facts.st_size; at < end && status == CLAIM_OK;
         at += CHUNK_BYTES) {
        const size_t size = end - at < CHUNK_BYTES ? end - at : CHUNK_BYTES;
        status = read_at(file, buffer, size, at);
        *checksum += status == CLAIM_OK ? checksum_of(buffer, size, at) : 0;
    }
    free(buffer);
    return status;
}

/* Where a row lies in the file depends on all rows before it, so the caller does all the work. */
static claim_status copy_ragged(claim_array array, const char *path, bool writes,
                                uint64_t *checksum)
{
    const int file = open(path, (writes ? O_RDWR | O_CREAT | O_EXCL : O_RDONLY) | O_CLOEXEC, 0666);
    if (file < 0)
        return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    claim_status status = writes ? ragged_write(file, array) : npy_restore(array, path, false);
    if (status == CLAIM_OK)
        status = sum_file(file, checksum);
    if (status == CLAIM_OK && writes && fdatasync(file) != 0)
        status = FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    close(file);
    return status;
}

claim_status npy_write_parallel(claim_array array, const char *path, uint64_t *checksum)
{
    if (is_ragged(array))
        return copy_ragged(array, path, true, checksum);
    claim_array_info info;
    claim_status status = claim_array_inspect(array, &info);
    if (status != CLAIM_OK)
        return status;
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    char header[NPY_HEADER_WRITTEN];
    const size_t size = npy_format(&info, header);
    /* Only a saving: with its blocks in place, no write has to make the file longer. */
    (void)fallocate(file, 0, 0, (off_t)(size + info.size * info.element_size));
    status = write_at(file, header, size, 0);
    if (status == CLAIM_OK)
        status = copy_elements(array, &info, path, true, checksum);
    if (status == CLAIM_OK && fdatasync(file) != 0)
        status = FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    close(file);
    return status;
}

static claim_status check_file(int file, const claim_array_info *info)
{
    char expected[NPY_HEADER_WRITTEN];
    char found[NPY_HEADER_WRITTEN] = "";
    const size_t size = npy_format(info, expected);
    struct stat facts;
    if (fstat(file, &facts) != 0 || pread(file, found, size, 0) < 0)
        return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    if ((size_t)facts.st_size >= size && memcmp(expected, found, size) != 0)
        return FAIL(CLAIM_INVALID, "it has another type or shape than the array");
    const size_t whole = size + info->size * info->element_size;
    if ((size_t)facts.st_size != whole)
        return FAIL(CLAIM_INVALID, "it has %zu bytes, and the array needs %zu",
                    (size_t)facts.st_size, whole);
    return CLAIM_OK;
}

claim_status npy_check_parallel(claim_array array, const char *path)
{
    claim_array_info info;
    claim_status status = claim_array_inspect(array, &info);
    if (status != CLAIM_OK)
        return status;
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return FAIL(errno == ENOENT ? CLAIM_INVALID : CLAIM_SYSTEM, "%s", strerror(errno));
    status = is_ragged(array) ? npy_restore(array, path, true) : check_file(file, &info);
    close(file);
    return status;
}

claim_status npy_read_parallel(claim_array array, const char *path, uint64_t *checksum)
{
    if (is_ragged(array))
        return copy_ragged(array, path, false, checksum);
    claim_array_info info;
    const claim_status status = claim_array_inspect(array, &info);
    return status == CLAIM_OK ? copy_elements(array, &info, path, false, checksum) : status;
}
