/* The heap knows the capacity of a row, which keeps a claim_row at 16 bytes. */
#include "dist/storage/row.h"

#include "base/error.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* A row gives memory back when it uses under a quarter of a block that is larger than this. */
enum { KEPT_BYTES = 256 };

/* Make room for `count` items, and `spare` more if it has to grow. */
static claim_status fit(claim_row *row, size_t count, size_t spare)
{
    if (count > UINT32_MAX)
        return FAIL(CLAIM_INVALID, "a row has at most %u items", UINT32_MAX);
    const size_t bytes = count * row->item_size, capacity = malloc_usable_size(row->items);
    if (bytes > capacity || (capacity > KEPT_BYTES && bytes < capacity / 4)) {
        void *items = realloc(row->items, bytes + spare * row->item_size + (bytes == 0));
        if (items == NULL && bytes > capacity)
            return FAIL(CLAIM_NO_MEMORY, "there is no memory for a row of %zu items", count);
        row->items = items != NULL ? items : row->items;
    }
    row->count = (uint32_t)count;
    return CLAIM_OK;
}

claim_status row_assign(claim_row *row, const void *items, size_t count, size_t item_size)
{
    row->item_size = (uint32_t)item_size;
    const claim_status status = fit(row, count, 0);
    if (status == CLAIM_OK && count > 0)
        memmove(row->items, items, count * item_size);
    return status;
}

static claim_status check_row(const claim_row *row)
{
    if (row == NULL || row->item_size == 0)
        return FAIL(CLAIM_INVALID, "that is no row of a ragged array");
    return CLAIM_OK;
}

claim_status claim_row_resize(claim_row *row, size_t count)
{
    if (check_row(row) != CLAIM_OK)
        return CLAIM_INVALID;
    const size_t before = row->count;
    const claim_status status = fit(row, count, 0);
    if (status == CLAIM_OK && count > before)
        memset((char *)row->items + before * row->item_size, 0, (count - before) * row->item_size);
    return status;
}

claim_status claim_row_append(claim_row *row, const void *items, size_t count)
{
    if (check_row(row) != CLAIM_OK)
        return CLAIM_INVALID;
    if (count == 0)
        return CLAIM_OK;
    if (items == NULL)
        return FAIL(CLAIM_INVALID, "the %zu items for a row are NULL", count);
    const size_t before = row->count;
    const claim_status status = fit(row, count > UINT32_MAX ? count : before + count, before / 2);
    if (status == CLAIM_OK)
        memcpy((char *)row->items + before * row->item_size, items, count * row->item_size);
    return status;
}
