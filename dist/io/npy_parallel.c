#include "dist/io/npy_parallel.h"

#include "base/error.h"
#include "dist/io/checksum.h"
#include "dist/io/file_range.h"
#include "dist/io/local_runs.h"
#include "dist/io/npy_load.h"
#include "dist/io/ragged_file.h"
#include "dist/storage/access.h"
#include "dist/storage/locator.h"
#include "dist/storage/pin.h"
#include "dist/storage/visit.h"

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

/* A chunk stays in a core's cache between its system call and its checksum. Chunks are written from
 * multiples of this size, because NFS may lose bytes of a page that two hosts write. For that
 * reason too the first, which has the header, is always the caller's. */
enum { CHUNK_BYTES = 512 << 10 };

/* What the caller has heard from the places. */
struct file_tally {
    _Atomic uint64_t checksum;
    bool is_copied[]; /* the chunks of each part */
};

/* A plain value. */
struct file_copy {
    claim_array array;
    size_t header_size, file_size;
    bool writes;
    unsigned caller;          /* its host */
    struct file_tally *tally; /* there */
    char path[PATH_MAX];
};

/* The chunks of one part; or with NO_PART, all that no place has copied. */
struct file_share {
    const struct file_copy *copy;
    const struct array *array;
    unsigned part_index;
    int file;
    _Atomic uint64_t checksum;
};

/* Where a chunk starts among the bytes of the elements. Reads start at whole elements. */
static size_t chunk_start(const struct file_share *share, size_t chunk)
{
    const struct file_copy *copy = share->copy;
    const size_t in_file =
        chunk * CHUNK_BYTES < copy->file_size ? chunk * CHUNK_BYTES : copy->file_size;
    const size_t start = chunk == 0 ? 0 : in_file - copy->header_size;
    return copy->writes ? start : start - start % share->array->facts.element_size;
}

/* An element at a scattered position decides, so that each part gets its share of the chunks even
 * if all of them start in one column or at one turn of a cycle. */
static bool has_chunk(const struct file_share *share, const struct locator *locator, size_t chunk)
{
    if (chunk == 0)
        return share->part_index == NO_PART;
    const struct file_copy *copy = share->copy;
    const size_t scatter = (size_t)(chunk * UINT64_C(0x9e3779b97f4a7c15) >> 32) % CHUNK_BYTES;
    const size_t byte = chunk * CHUNK_BYTES + scatter - copy->header_size;
    const size_t position = byte / share->array->facts.element_size;
    const unsigned owner =
        locator_find(locator, position < locator->size ? position : locator->size - 1).part_index;
    return share->part_index == NO_PART ? !copy->tally->is_copied[owner]
                                        : share->part_index == owner;
}

static claim_status copy_runs(struct file_share *share, const struct iovec *runs, int count,
                              size_t begin)
{
    const size_t start = share->copy->header_size + begin;
    const claim_status status = copy_runs_at(share->file, share->copy->writes, runs, count, start);
    if (status != CLAIM_OK)
        return status;
    uint64_t checksum = 0;
    size_t offset = start;
    for (const struct iovec *run = runs; run < runs + count; offset += run++->iov_len)
        checksum += checksum_of(run->iov_base, run->iov_len, offset);
    atomic_fetch_add(&share->checksum, checksum);
    /* The disk then works while we do. A failure shows in the final sync. */
    if (share->copy->writes)
        (void)sync_file_range(share->file, (off_t)start, (off_t)(offset - start),
                              SYNC_FILE_RANGE_WRITE);
    return CLAIM_OK;
}

/* `*buffer` is made at its first use. */
static claim_status copy_through_buffer(struct file_share *share, size_t begin, size_t end,
                                        char **buffer)
{
    const struct file_copy *copy = share->copy;
    const size_t size = share->array->facts.element_size;
    if (*buffer == NULL)
        *buffer = malloc(CHUNK_BYTES + 2 * size);
    if (*buffer == NULL)
        return FAIL_NO_MEMORY("a buffer");
    const size_t first = begin / size;
    const size_t count = (end + size - 1) / size - first;
    claim_status status =
        copy->writes ? claim_array_get(copy->array, first, count, *buffer) : CLAIM_OK;
    if (status == CLAIM_OK)
        status = copy_runs(share, &(struct iovec){*buffer + begin % size, end - begin}, 1, begin);
    if (status == CLAIM_OK && !copy->writes)
        status = claim_array_put(copy->array, first, count, *buffer);
    return status;
}

static claim_status copy_chunk(struct file_share *share, size_t chunk, char **buffer)
{
    const size_t begin = chunk_start(share, chunk);
    const size_t end = chunk_start(share, chunk + 1);
    if (begin == end)
        return CLAIM_OK;
    const bool fills_replicas =
        !share->copy->writes && pattern_has_replicas(&share->array->now.layout->pattern);
    struct iovec runs[MOST_RUNS];
    const int count = fills_replicas ? 0 : local_runs(share->array, begin, end, runs);
    return count > 0 ? copy_runs(share, runs, count, begin)
                     : copy_through_buffer(share, begin, end, buffer);
}

static claim_status copy_chunks(struct file_share *share, size_t first, size_t end)
{
    const struct locator locator = locator_for(share->array, (claim_place){0});
    char *buffer = NULL;
    claim_status status = CLAIM_OK;
    for (size_t chunk = first; chunk < end && status == CLAIM_OK; chunk++)
        if (has_chunk(share, &locator, chunk))
            status = copy_chunk(share, chunk, &buffer);
    free(buffer);
    return status;
}

static void copy_range(size_t first, size_t end, void *share)
{
    const claim_status status = copy_chunks(share, first, end);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

/* In a team the other cores are taken. */
static claim_status copy_share(struct file_share *share)
{
    const size_t chunks = (share->copy->file_size - 1) / CHUNK_BYTES + 1;
    return claim_current().id != 0 && claim_team_size() == 1
               ? claim_for(0, chunks, copy_range, share)
               : copy_chunks(share, 0, chunks);
}

struct share_report {
    struct file_tally *tally;
    unsigned part_index;
    uint64_t checksum;
};

static claim_status note_share(void *arg)
{
    const struct share_report *report = arg;
    atomic_fetch_add(&report->tally->checksum, report->checksum);
    report->tally->is_copied[report->part_index] = true;
    return CLAIM_OK;
}

static claim_status copy_part(unsigned part_index, void *arg, bool at_place)
{
    (void)at_place;
    const struct file_copy *copy = arg;
    const int file = open(copy->path, (copy->writes ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    if (file < 0)
        return CLAIM_OK;
    struct file_share share = {copy, array_find(copy->array), part_index, .file = file};
    /* The caller's own sync covers all that its host has written. */
    const bool syncs = copy->writes && host_self() != copy->caller;
    const claim_status status = close_after_copy(file, syncs, copy_share(&share));
    struct share_report report = {copy->tally, part_index, share.checksum};
    return status == CLAIM_OK ? host_call(copy->caller, note_share, &report, sizeof report)
                              : status;
}

static claim_status copy_pinned(const struct array *array, struct file_copy *copy, int file,
                                uint64_t *checksum)
{
    copy->tally = calloc(1, sizeof *copy->tally + array->now.layout->count * sizeof(bool));
    if (copy->tally == NULL)
        return FAIL_NO_MEMORY("a list of its parts");
    claim_status status = copy->writes ? CLAIM_OK : access_check_writable(array);
    if (status == CLAIM_OK && copy->file_size > CHUNK_BYTES && claim_team_size() == 1)
        status = visit_places(&(struct part_visit){
            .array = array,
            .window = pattern_window(&array->now.layout->pattern),
            .replicas = FIRST_REPLICA,
            .fn = copy_part,
            .arg = copy,
            .size = sizeof *copy,
        });
    struct file_share rest = {copy, array, NO_PART, .file = file};
    if (status == CLAIM_OK)
        status = copy_share(&rest);
    *checksum = copy->tally->checksum + rest.checksum;
    free(copy->tally);
    return status;
}

/* The pin keeps a move from giving some chunks to two places, and others to none. */
static claim_status copy_elements(struct file_copy *copy, int file, uint64_t *checksum)
{
    struct array_pin pin;
    claim_status status = pin_take_long(copy->array, FOR_LOOP, &pin);
    if (status != CLAIM_OK)
        return status;
    status = copy_pinned(pin.array, copy, file, checksum);
    pins_drop(1, &pin);
    return status;
}

static claim_status describe_file(claim_array array, const char *path, struct file_copy *copy,
                                  char header[NPY_HEADER_WRITTEN])
{
    claim_array_info info;
    const claim_status status = claim_array_inspect(array, &info);
    if (status != CLAIM_OK)
        return status;
    *copy = (struct file_copy){array, npy_format(&info, header), .caller = host_self()};
    copy->file_size = copy->header_size + info.size * info.element_size;
    (void)snprintf(copy->path, sizeof copy->path, "%s", path);
    return CLAIM_OK;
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
static claim_status copy_ragged(claim_array array, const char *path, int file, bool writes,
                                uint64_t *checksum)
{
    const claim_status status =
        writes ? ragged_write(file, array) : npy_restore(array, path, false);
    return status == CLAIM_OK ? sum_file(file, checksum) : status;
}

/* With its blocks in place, no write has to make the file longer, and a full disk shows at once. */
static claim_status begin_file(int file, const struct file_copy *copy, const char *header)
{
    if (fallocate(file, 0, 0, (off_t)copy->file_size) != 0 && (errno == ENOSPC || errno == EDQUOT))
        return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    return write_at(file, header, copy->header_size, 0);
}

static claim_status copy_dense(claim_array array, const char *path, int file, bool writes,
                               uint64_t *checksum)
{
    struct file_copy copy;
    char header[NPY_HEADER_WRITTEN];
    claim_status status = describe_file(array, path, &copy, header);
    copy.writes = writes;
    if (status == CLAIM_OK && writes)
        status = begin_file(file, &copy, header);
    return status == CLAIM_OK ? copy_elements(&copy, file, checksum) : status;
}

static claim_status copy_file(claim_array array, const char *path, bool writes, uint64_t *checksum)
{
    int file = -1;
    claim_status status = open_for_copy(path, writes, &file);
    if (status != CLAIM_OK)
        return status;
    status = (is_ragged(array) ? copy_ragged : copy_dense)(array, path, file, writes, checksum);
    return close_after_copy(file, writes, status);
}

claim_status npy_write_parallel(claim_array array, const char *path, uint64_t *checksum)
{
    return copy_file(array, path, true, checksum);
}

claim_status npy_read_parallel(claim_array array, const char *path, uint64_t *checksum)
{
    return copy_file(array, path, false, checksum);
}

/* The checksum covers only the elements, so all else must be just as it was written. */
static claim_status check_rest(claim_array array, const char *path, int file)
{
    struct file_copy copy;
    char expected[NPY_HEADER_WRITTEN];
    char found[NPY_HEADER_WRITTEN];
    claim_status status = describe_file(array, path, &copy, expected);
    if (status == CLAIM_OK)
        status = read_at(file, found, copy.header_size, 0);
    if (status != CLAIM_OK)
        return status;
    if (memcmp(expected, found, copy.header_size) != 0)
        return FAIL(CLAIM_INVALID, "its header is damaged, or has another byte order");
    const off_t size = lseek(file, 0, SEEK_END);
    if (size != (off_t)copy.file_size)
        return FAIL(CLAIM_INVALID, "it has %jd bytes, and the array needs %zu", (intmax_t)size,
                    copy.file_size);
    return CLAIM_OK;
}

claim_status npy_check_parallel(claim_array array, const char *path)
{
    int file = -1;
    claim_status status = open_for_copy(path, false, &file);
    if (status != CLAIM_OK)
        return status;
    status = npy_restore(array, path, true);
    if (status == CLAIM_OK && !is_ragged(array))
        status = check_rest(array, path, file);
    return close_after_copy(file, false, status);
}
