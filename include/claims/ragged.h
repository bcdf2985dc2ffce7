/* Ragged arrays: rows of items whose number varies, such as the rows of a sparse matrix, or the
 * particles in cells.
 *
 * A ragged array is a claim_array whose elements are claim_row. It lies and moves with its family,
 * and parts, loops, views, halos and files work as for any array. Whatever copies an element copies
 * its items: a put reads the `items` and `count` of the caller's rows, and a get fills in rows
 * whose `items` the caller frees with free(), also after a failure. */
#pragma once

#include <claims/array.h>

/**
 * Write the items freely, but change the fields only through the calls below. Two rows of one array
 * may be swapped. This struct never grows.
 */
typedef struct claim_row {
    void *items; /**< Aligned as by malloc(). Any change of `count` may move them. */
    uint32_t count;
    uint32_t item_size;
} claim_row;

/**
 * As claim_array_create(), with empty rows. The spec's type is that of the items, and its shape
 * that of the rows.
 * @retval CLAIM_INVALID  As there, or the spec has replicas.
 */
CLAIM_API claim_status claim_ragged_create_sized(claim_t claim, const claim_array_spec *spec,
                                                 size_t spec_size, claim_array *out);

static inline claim_status claim_ragged_create(claim_t claim, const claim_array_spec *spec,
                                               claim_array *out)
{
    return claim_ragged_create_sized(claim, spec, sizeof *spec, out);
}

/** The type and size of an array's items. CLAIM_INVALID if the array is not ragged. */
CLAIM_API claim_status claim_ragged_inspect(claim_array array, claim_type *type, size_t *item_size);

/**
 * Change the length of a row in an open part, or in a piece of a loop. New items are zero.
 * Never suspends, and changes nothing if it fails.
 * @retval CLAIM_INVALID  A row has at most 2^32 - 1 items.
 */
CLAIM_API claim_status claim_row_resize(claim_row *row, size_t count);

/** The same, adding copies of @p count items that do not lie in this row. */
CLAIM_API claim_status claim_row_append(claim_row *row, const void *items, size_t count);

/**
 * Append `items[k]` to the row at `positions[k]`, wherever that lies. It is called, ordered and
 * checked as claim_array_scatter() is.
 */
CLAIM_API claim_status claim_ragged_send(claim_array array, size_t count, const size_t *positions,
                                         const void *items);

/**
 * Make a ragged array from a file that claim_array_save() wrote of one: a .npy array of the rows'
 * lengths, followed by one of all items. Otherwise as claim_array_load().
 */
CLAIM_API claim_status claim_ragged_load_sized(claim_t claim, const char *path,
                                               const claim_array_spec *spec, size_t spec_size,
                                               claim_array *out);

static inline claim_status claim_ragged_load(claim_t claim, const char *path,
                                             const claim_array_spec *spec, claim_array *out)
{
    return claim_ragged_load_sized(claim, path, spec, sizeof *spec, out);
}
