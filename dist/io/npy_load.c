#include "dist/io/npy_load.h"

#include "base/error.h"
#include "dist/io/file_range.h"
#include "dist/io/ragged_file.h"
#include "dist/layout/sized.h"
#include "dist/storage/access.h"

#include <claims/npy.h>
#include <claims/ragged.h>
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
    size_t offset, file_size; /* the header is at `offset` */
};

static claim_status read_header(struct npy_source *source)
{
    const size_t file_size = source->file_size - source->offset;
    unsigned char preamble[NPY_PREAMBLE];
    const size_t size = file_size < sizeof preamble ? file_size : sizeof preamble;
    size_t begin;
    claim_status status = read_at(source->file, preamble, size, source->offset);
    if (status == CLAIM_OK)
        status = npy_find_text(preamble, size, &begin, &source->start);
    if (status != CLAIM_OK)
        return status;
    char *text = calloc(source->start - begin + 1, 1);
    if (text == NULL)
        return FAIL_NO_MEMORY("its header");
    status = read_at(source->file, text, source->start - begin, source->offset + begin);
    source->start += source->offset;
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
    source->file_size = (size_t)facts.st_size;
    const claim_status status = read_header(source);
    return status == CLAIM_OK ? check_size(source, (size_t)facts.st_size) : status;
}

static void close_source(const struct npy_source *source)
{
    if (source->file >= 0)
        close(source->file);
}

static claim_status blame_path(claim_status status, const char *path)
{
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
        npy_swap(buffer, size, header->swap);
        status = header->column_major ? access_put_column_major(array, first, count, buffer)
                                      : claim_array_put(array, first, count, buffer);
    }
    free(buffer);
    return status;
}

/* For a file that starts with `lengths`. `header` gets their shape, with the type of the items. */
static claim_status open_ragged(const struct npy_source *lengths, struct npy_header *header,
                                struct ragged_source *out)
{
    const struct npy_header *first = &lengths->header;
    struct npy_source items = *lengths;
    items.offset = lengths->start + lengths->count * first->element_size;
    if (items.offset == items.file_size || (first->column_major && first->dims > 1) ||
        (first->type != CLAIM_I64 && first->type != CLAIM_U64 && first->type != CLAIM_I32 &&
         first->type != CLAIM_U32))
        return FAIL(CLAIM_INVALID, "a ragged array is two arrays: lengths, as integers of 32 or 64 "
                                   "bits in C order, and then items");
    claim_status status = read_header(&items);
    if (status == CLAIM_OK)
        status = check_size(&items, items.file_size);
    if (status != CLAIM_OK)
        return status;
    if (items.header.dims != 1)
        return FAIL(CLAIM_INVALID, "its items have %u dimensions, not one", items.header.dims);
    *header = *first;
    header->type = items.header.type;
    header->element_size = items.header.element_size;
    *out = (struct ragged_source){lengths->file,       lengths->start,       lengths->count,
                                  first->element_size, first->swap,          items.start,
                                  items.count,         header->element_size, items.header.swap};
    return ragged_check(out);
}

static claim_status create_and_read(claim_t claim, const struct npy_source *source, bool ragged,
                                    claim_array_spec spec, claim_array *out)
{
    struct npy_header found = source->header;
    struct ragged_source rows = {0};
    claim_status status = ragged ? open_ragged(source, &found, &rows) : CLAIM_OK;
    if (status != CLAIM_OK)
        return status;
    const struct npy_header *header = &found;
    if (spec.type == 0)
        spec.type = header->type;
    if (spec.record_size == 0)
        spec.record_size = header->element_size;
    if (spec.dims == 0) {
        spec.dims = header->dims;
        memcpy(spec.shape, header->shape, sizeof spec.shape);
    }
    claim_array array;
    status = check_fit(header, &spec);
    if (status == CLAIM_OK)
        status = ragged ? claim_ragged_create(claim, &spec, &array)
                        : claim_array_create(claim, &spec, &array);
    if (status != CLAIM_OK)
        return status;
    status = ragged ? ragged_read(&rows, array) : read_elements(source, array);
    if (status == CLAIM_OK)
        *out = array;
    else
        (void)claim_array_destroy(array);
    return status;
}

static claim_status load(claim_t claim, const char *path, const claim_array_spec *spec,
                         size_t spec_size, bool ragged, claim_array *out)
{
    if (path == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "loading an array needs a path and a place for the handle");
    claim_array_spec own = {0};
    if (spec != NULL && sized_read_spec(spec, spec_size, &own) != CLAIM_OK)
        return CLAIM_INVALID;
    struct npy_source source;
    claim_status status = open_source(path, &source);
    if (status == CLAIM_OK)
        status = create_and_read(claim, &source, ragged, own, out);
    close_source(&source);
    return blame_path(status, path);
}

claim_status claim_array_load_sized(claim_t claim, const char *path, const claim_array_spec *spec,
                                    size_t spec_size, claim_array *out)
{
    return load(claim, path, spec, spec_size, false, out);
}

claim_status claim_ragged_load_sized(claim_t claim, const char *path, const claim_array_spec *spec,
                                     size_t spec_size, claim_array *out)
{
    return load(claim, path, spec, spec_size, true, out);
}

claim_status npy_restore(claim_array array, const char *path, bool only_checks)
{
    claim_array_info info;
    claim_status status = claim_array_inspect(array, &info);
    if (status != CLAIM_OK)
        return status;
    struct npy_source source;
    status = open_source(path, &source);
    const bool ragged = status == CLAIM_OK && is_ragged(array);
    struct npy_header header = source.header;
    struct ragged_source rows = {0};
    if (ragged)
        status = claim_ragged_inspect(array, &info.spec.type, &info.spec.record_size);
    if (ragged && status == CLAIM_OK)
        status = open_ragged(&source, &header, &rows);
    if (status == CLAIM_OK)
        status = check_fit(&header, &info.spec);
    if (status == CLAIM_OK && !only_checks)
        status = ragged ? ragged_read(&rows, array) : read_elements(&source, array);
    close_source(&source);
    return status;
}

claim_status claim_array_restore(claim_array array, const char *path)
{
    if (path == NULL)
        return FAIL(CLAIM_INVALID, "restoring an array needs a path");
    return blame_path(npy_restore(array, path, false), path);
}

#undef claim_array_load
claim_status claim_array_load(claim_t claim, const char *path, const claim_array_spec *spec,
                              claim_array *out)
{
    return claim_array_load_sized(claim, path, spec, SPEC_SIZE_0_2, out);
}
