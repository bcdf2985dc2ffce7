#include "dist/io/ragged_file.h"

#include "base/error.h"
#include "dist/io/file_range.h"

#include <claims/ragged.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH_ROWS = 4096 };

struct row_batch {
    claim_row rows[BATCH_ROWS];
    int64_t lengths[BATCH_ROWS];
    size_t count, items;
};

bool is_ragged(claim_array array)
{
    claim_type type;
    size_t size;
    return claim_ragged_inspect(array, &type, &size) == CLAIM_OK;
}

static size_t batch_from(size_t first, size_t rows)
{
    return rows - first < BATCH_ROWS ? rows - first : BATCH_ROWS;
}

/* Fill in the lengths, and copy the rows' items to one block. NULL if there is no memory. */
static char *join_items(struct row_batch *batch, size_t item_size)
{
    batch->items = 0;
    for (size_t i = 0; i < batch->count; i++) {
        batch->lengths[i] = batch->rows[i].count;
        batch->items += batch->rows[i].count;
    }
    char *items = malloc(batch->items * item_size + 1), *next = items;
    for (size_t i = 0; i < batch->count && items != NULL; i++)
        if (batch->rows[i].count > 0)
            next = mempcpy(next, batch->rows[i].items, batch->rows[i].count * item_size);
    return items;
}

/* The second header is written last, when the items have been counted. Its length is the same for
 * any count, since headers are padded. */
claim_status ragged_write(int file, claim_array array)
{
    claim_array_info lengths, items = {.spec.dims = 1};
    claim_status status = claim_array_inspect(array, &lengths);
    if (status == CLAIM_OK)
        status = claim_ragged_inspect(array, &items.spec.type, &items.element_size);
    if (status != CLAIM_OK)
        return status;
    lengths.spec.type = CLAIM_I64;
    lengths.element_size = sizeof(int64_t);
    char header[NPY_HEADER_WRITTEN];
    const size_t lengths_start = npy_format(&lengths, header);
    const size_t lengths_end = lengths_start + lengths.size * sizeof(int64_t);
    status = write_at(file, header, lengths_start, 0);
    const size_t items_start = lengths_end + npy_format(&items, header), size = items.element_size;
    struct row_batch *batch = calloc(1, sizeof *batch);
    if (batch == NULL)
        return FAIL_NO_MEMORY("writing it");
    for (size_t first = 0; first < lengths.size && status == CLAIM_OK; first += BATCH_ROWS) {
        batch->count = batch_from(first, lengths.size);
        memset(batch->rows, 0, sizeof batch->rows);
        status = claim_array_get(array, first, batch->count, batch->rows);
        char *joined = join_items(batch, size);
        if (status == CLAIM_OK)
            status = joined == NULL ? FAIL_NO_MEMORY("writing it")
                                    : write_at(file, joined, batch->items * size,
                                               items_start + items.spec.shape[0] * size);
        if (status == CLAIM_OK)
            status = write_at(file, batch->lengths, batch->count * sizeof(int64_t),
                              lengths_start + first * sizeof(int64_t));
        items.spec.shape[0] += batch->items;
        free(joined);
        for (size_t i = 0; i < batch->count; i++)
            free(batch->rows[i].items);
    }
    free(batch);
    return status == CLAIM_OK ? write_at(file, header, npy_format(&items, header), lengths_end)
                              : status;
}

static claim_status read_lengths(const struct ragged_source *source, size_t first,
                                 struct row_batch *batch)
{
    const size_t size = source->length_size;
    batch->count = batch_from(first, source->rows);
    batch->items = 0;
    const claim_status status = read_at(source->file, batch->lengths, batch->count * size,
                                        source->lengths_start + first * size);
    if (status != CLAIM_OK)
        return status;
    npy_swap(batch->lengths, batch->count * size, source->length_swap);
    for (size_t i = 0; i < batch->count; i++) {
        int32_t narrow = 0;
        memcpy(&narrow, (const char *)batch->lengths + i * sizeof narrow, sizeof narrow);
        const int64_t length = size == sizeof narrow ? narrow : batch->lengths[i];
        if (length < 0 || length > UINT32_MAX)
            return FAIL(CLAIM_INVALID, "row %zu has a length of %lld", first + i,
                        (long long)length);
        batch->rows[i].count = (uint32_t)length;
        batch->items += (size_t)length;
    }
    return CLAIM_OK;
}

claim_status ragged_check(const struct ragged_source *source)
{
    struct row_batch *batch = calloc(1, sizeof *batch);
    if (batch == NULL)
        return FAIL_NO_MEMORY("reading it");
    size_t items = 0;
    claim_status status = CLAIM_OK;
    for (size_t first = 0; first < source->rows && status == CLAIM_OK && items <= source->items;
         first += BATCH_ROWS) {
        status = read_lengths(source, first, batch);
        items += batch->items;
    }
    free(batch);
    if (status == CLAIM_OK && items != source->items)
        return FAIL(CLAIM_INVALID, "the lengths of its rows do not add up to its %zu items",
                    source->items);
    return status;
}

static claim_status read_batch(const struct ragged_source *source, struct row_batch *batch,
                               size_t offset, claim_array array, size_t first)
{
    const size_t bytes = batch->items * source->item_size;
    char *items = malloc(bytes + 1), *next = items;
    if (items == NULL)
        return FAIL_NO_MEMORY("reading it");
    for (size_t i = 0; i < batch->count; next += batch->rows[i++].count * source->item_size)
        batch->rows[i].items = next;
    claim_status status = read_at(source->file, items, bytes, offset);
    if (status == CLAIM_OK) {
        npy_swap(items, bytes, source->item_swap);
        status = claim_array_put(array, first, batch->count, batch->rows);
    }
    free(items);
    return status;
}

claim_status ragged_read(const struct ragged_source *source, claim_array array)
{
    struct row_batch *batch = calloc(1, sizeof *batch);
    if (batch == NULL)
        return FAIL_NO_MEMORY("reading it");
    size_t offset = source->items_start;
    claim_status status = CLAIM_OK;
    for (size_t first = 0; first < source->rows && status == CLAIM_OK; first += BATCH_ROWS) {
        status = read_lengths(source, first, batch);
        if (status == CLAIM_OK)
            status = read_batch(source, batch, offset, array, first);
        offset += batch->items * source->item_size;
    }
    free(batch);
    return status;
}
