/* A packed row is its count, followed by its items. */
#include "dist/storage/cells.h"

#include "dist/storage/row.h"

#include <string.h>

static claim_row *source_row(const struct strided *copy, const char *origin, size_t byte)
{
    const ptrdiff_t offset =
        copy->depth == 0 ? copy->from + (ptrdiff_t)byte : strided_source_of(copy, byte);
    return (claim_row *)(origin + offset);
}

size_t cells_packed_size(const struct cell_stretch *range, const char *from)
{
    if (range->item_size == 0)
        return range->end - range->begin;
    size_t size = 0;
    for (size_t at = range->begin; at < range->end; at += sizeof(claim_row))
        size += sizeof(uint32_t) + source_row(range->copy, from, at)->count * range->item_size;
    return size;
}

void cells_pack(const struct cell_stretch *range, char **packed, const char *from)
{
    if (range->item_size == 0) {
        const struct strided packing = strided_packing(*range->copy, range->begin);
        strided_copy(&packing, *packed, from, range->begin, range->end);
        *packed += range->end - range->begin;
        return;
    }
    for (size_t at = range->begin; at < range->end; at += sizeof(claim_row)) {
        const claim_row *row = source_row(range->copy, from, at);
        *packed = mempcpy(*packed, &row->count, sizeof row->count);
        if (row->count > 0)
            *packed = mempcpy(*packed, row->items, row->count * range->item_size);
    }
}

claim_status cells_unpack(const struct cell_stretch *range, char *to, const char **packed)
{
    const struct strided reversed = strided_reversed(*range->copy);
    if (range->item_size == 0) {
        const struct strided unpacking = strided_reversed(strided_packing(reversed, range->begin));
        strided_copy(&unpacking, to, *packed, range->begin, range->end);
        *packed += range->end - range->begin;
        return CLAIM_OK;
    }
    claim_status status = CLAIM_OK;
    for (size_t at = range->begin; at < range->end && status == CLAIM_OK; at += sizeof(claim_row)) {
        uint32_t count = 0;
        memcpy(&count, *packed, sizeof count);
        status = row_assign(source_row(&reversed, to, at), *packed + sizeof count, count,
                            range->item_size);
        *packed += sizeof count + count * range->item_size;
    }
    return status;
}

claim_status cells_copy(const struct cell_stretch *range, char *to, const char *from)
{
    if (range->item_size == 0) {
        strided_copy(range->copy, to, from, range->begin, range->end);
        return CLAIM_OK;
    }
    const struct strided reversed = strided_reversed(*range->copy);
    claim_status status = CLAIM_OK;
    for (size_t at = range->begin; at < range->end && status == CLAIM_OK; at += sizeof(claim_row)) {
        const claim_row *row = source_row(range->copy, from, at);
        status =
            row_assign(source_row(&reversed, to, at), row->items, row->count, range->item_size);
    }
    return status;
}

void cells_swap_rows(const struct strided *copy, char *to, char *from)
{
    const struct strided reversed = strided_reversed(*copy);
    for (size_t at = 0; at < copy->bytes; at += sizeof(claim_row)) {
        claim_row *target = source_row(&reversed, to, at), *source = source_row(copy, from, at);
        const claim_row kept = *target;
        *target = *source;
        *source = kept;
    }
}
