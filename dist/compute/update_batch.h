/* The updates by position that one caller has for one recipient. A batch is sent as it is. */
#pragma once

#include "dist/storage/array.h"

enum update_kind { STORE, COMBINE, APPEND };

struct update {
    claim_array array;
    enum update_kind kind;
    claim_op op;
};

/* An entry is an element's offset and then a value, with no padding. */
struct entry_format {
    size_t offset_size, value_size;
};

/* The size of an offset, unless a part is too large for it. */
enum { NARROW = sizeof(uint32_t) };

struct batch {
    struct update update;
    unsigned part_index;
    struct entry_format format;
    size_t count;
    char entries[];
};

static inline size_t entry_size(struct entry_format format)
{
    return format.offset_size + format.value_size;
}

/* In the order of its entries. Only appending can fail. */
claim_status batch_apply(const struct array *array, unsigned part_index, const struct batch *batch);
