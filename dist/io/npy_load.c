#include "base/error.h"
#include "dist/io/file_range.h"
#include "dist/io/npy_header.h"
#include "dist/layout/sized.h"
#include "dist/storage/access.h"

#include <claims/npy.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct npy_source {
    int file;
    struct npy_header header;
    size_t start; /* of the elements */
    size_t count;
};

static claim_status read_header(struct npy_source *source, size_t file_size)
{
    unsigned char preamble[NPY_PREAMBLE];
    const size_t size = file_size < sizeof preamble ? file_size : sizeof preamble;
    size_t begin;
    claim_status status = read_at(source->file, preamble, size, 0);
    if (status == CLAIM_OK)
        status = npy_find_text(preamble, size, &begin, &source->start);
    if (status != CLAIM_OK)
        return status;
    char *text = calloc(source->start - begin + 1, 1);
    if (text == NULL)
        return FAIL_NO_MEMORY("its header");
    status = read_at(source->file, text, source->start - begin, begin);
    if (status == CLAIM_OK)
        status = npy_parse(text, &source->header);
    free(text);
    return status;
}

/* More bytes than needed are fine: NumPy can write several arrays to one file. */
static claim_status check_size(struct npy_source *source, size_t file_size)
{
    const struct npy_header *header = &source->header;
    size_t bytes = header->element_size;
    for (unsigned dim = 0; dim < header->dims; dim++)
        if (__builtin_mul_overflow(bytes, header->shape[dim], &bytes))
            return FAIL(CLAIM_INVALID, "its shape is too large for any file");
    if (bytes > file_size - source->start)
        return FAIL(CLAIM_INVALID, "it is cut short: it has %zu of its %zu bytes of elements",
                    file_size - source->start, bytes);
    source->count = bytes / header->element_size;
    return CLAIM_OK;
}

/* Call close_source() afterwards, whatever the result. */
static claim_status open_source(const char *path, struct npy_source *source)
{
    /* Without O_NONBLOCK, a pipe that nobody writes to would hang the open. */
    *source = (struct npy_source){.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat facts;
    if (source->file < 0 || fstat(source->file, &facts) != 0)
        return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    if (!S_ISREG(facts.st_mode))
        return FAIL(CLAIM_INVALID, "it is not a regular file");
    const claim_status status = read_header(source, (size_t)facts.st_size);
    return status == CLAIM_OK ? check_size(source, (size_t)facts.st_size) : status;
}

static claim_status close_source(const struct npy_source *source, const char *path,
                                 claim_status status)
{
    if (source->file >= 0)
        close(source->file);
    return status == CLAIM_OK ? status
                              : FAIL(status, "cannot load %.200s: %s", path, claim_error());
}

static claim_status check_fit(const struct npy_header *header, const claim_array_spec *spec)
{
    if (spec->type != header->type ||
        (spec->record_size != 0 && spec->record_size != header->element_size))
        return FAIL(CLAIM_INVALID, "its %zu-byte elements are not of the array's type",
                    header->element_size);
    if (spec->dims != header->dims)
        return FAIL(CLAIM_INVALID, "it has %u dimensions, and the array %u", header->dims,
                    spec->dims);
    for (unsigned dim = 0; dim < header->dims; dim++)
        if (spec->shape[dim] != header->shape[dim])
            return FAIL(CLAIM_INVALID, "its dimension %u has extent %zu, and the array's %zu", dim,
                        header->shape[dim], spec->shape[dim]);
    return CLAIM_OK;
}

#define SWAP_EACH(bits, bytes, size)                                                               \
    for (size_t i = 0; i < (size) / sizeof(uint##bits##_t); i++)                                   \
    ((uint##bits##_t *)(bytes))[i] = __builtin_bswap##bits(((uint##bits##_t *)(bytes))[i])

static void swap_bytes(void *bytes, size_t size, size_t width)
{
    if (width == 2)
        SWAP_EACH(16, bytes, size);
    if (width == 4)
        SWAP_EACH(32, bytes, size);
    if (width == 8)
        SWAP_EACH(64, bytes, size);
}

static claim_status read_elements(const struct npy_source *source, claim_array array)
{
    const struct npy_header *header = &source->header;
    const size_t batch = npy_batch(source->count, header->element_size);
    void *buffer = malloc(batch * header->element_size + 1);
    claim_status status = buffer != NULL ? CLAIM_OK : FAIL_NO_MEMORY("reading it");
    for (size_t first = 0; first < source->count && status == CLAIM_OK; first += batch) {
        const size_t count = source->count - first < batch ? source->count - first : batch;
        const size_t size = count * header->element_size;
        status = read_at(source->file, buffer, size, source->start + first * header->element_size);
        if (status != CLAIM_OK)
            break;
        swap_bytes(buffer, size, header->swap);
        status = header->column_major ? access_put_column_major(array, first, count, buffer)
                                      : claim_array_put(array, first, count, buffer);
    }
    free(buffer);
    return status;
}

static claim_status create_and_read(claim_t claim, const struct npy_source *source,
                                    claim_array_spec spec, claim_array *out)
{
    const struct npy_header *header = &source->header;
    if (spec.type == 0)
        spec.type = header->type;
    if (spec.record_size == 0)
        spec.record_size = header->element_size;
    if (spec.dims == 0) {
        spec.dims = header->dims;
        memcpy(spec.shape, header->shape, sizeof spec.shape);
    }
    claim_array array;
    claim_status status = check_fit(header, &spec);
    if (status == CLAIM_OK)
        status = claim_array_create(claim, &spec, &array);
    if (status != CLAIM_OK)
        return status;
    status = read_elements(source, array);
    if (status == CLAIM_OK)
        *out = array;
    else
        (void)claim_array_destroy(array);
    return status;
}

claim_status claim_array_load_sized(claim_t claim, const char *path, const claim_array_spec *spec,
                                    size_t spec_size, claim_array *out)
{
    if (path == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "loading an array needs a path and a place for the handle");
    claim_array_spec own = {0};
    if (spec != NULL && sized_read_spec(spec, spec_size, &own) != CLAIM_OK)
        return CLAIM_INVALID;
    struct npy_source source;
    claim_status status = open_source(path, &source);
    if (status == CLAIM_OK)
        status = create_and_read(claim, &source, own, out);
    return close_source(&source, path, status);
}

claim_status claim_array_restore(claim_array array, const char *path)
{
    if (path == NULL)
        return FAIL(CLAIM_INVALID, "restoring an array needs a path");
    claim_array_info info;
    claim_status status = claim_array_inspect(array, &info);
    if (status != CLAIM_OK)
        return status;
    struct npy_source source;
    status = open_source(path, &source);
    if (status == CLAIM_OK)
        status = check_fit(&source.header, &info.spec);
    if (status == CLAIM_OK)
        status = read_elements(&source, array);
    return close_source(&source, path, status);
}

#undef claim_array_load
claim_status claim_array_load(claim_t claim, const char *path, const claim_array_spec *spec,
                              claim_array *out)
{
    return claim_array_load_sized(claim, path, spec, SPEC_SIZE_0_2, out);
}
