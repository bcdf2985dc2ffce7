/* The memory of one part, in the process of its place.
 *
 * Where an array is split in blocks along its first dimension alone, each part reserves addresses
 * for all of it and backs only its own rows. A row then has the same offset in every part: rows
 * that stay are not touched by a move, and the others can be remapped as whole pages. */
#pragma once

#include "dist/layout/layout.h"

#include <claims/ragged.h>

struct byte_range {
    size_t begin, end;
};

/* All zeroes for an empty part. */
struct part_storage {
    char *origin; /* local index 0 */
    char *base;
    size_t reserved;                /* 0 if `base` is from the heap */
    struct byte_range backed, used; /* the pages, and the bytes in them that are the part's */
    bool spans_array;
    bool is_plain;   /* mapped as a whole, and not reserved first */
    claim_row *rows; /* all cells of a ragged array, which own their items */
    size_t row_count;
    bool is_reusable; /* a snapshot's, and all its pages are on `node` */
    unsigned node;
};

/* The same for all parts of an array. */
struct cell_format {
    size_t element_size, stagger;
    size_t item_size; /* 0 unless it is ragged */
};

struct storage_request {
    const struct array_layout *layout;
    unsigned part_index;
    struct cell_format format;
};

/* A different offset for each of a few arrays in a row, so that their elements do not map to the
 * same cache sets. */
size_t storage_stagger(unsigned serial);

/* The one after those. Snapshots come and go in loops, and mapping fresh pages costs far more than
 * filling them. So all have this offset, and one takes over the pages of the last of its size. */
enum { SNAPSHOT_STAGGER = 8 * (4096 + 7 * 64) };

/* Zeroed memory for a part. If the place's `old` storage is given and spans the array, the new one
 * is in the same range, and keeps the rows that the two have in common. */
claim_status storage_create(const struct storage_request *request, const struct part_storage *old,
                            struct part_storage *out);

/* Free what `storage` does not share with `successor`, which may be NULL. */
void storage_free(const struct part_storage *storage, const struct part_storage *successor);
