/* The file of a ragged array: a .npy array of its rows' lengths, of the array's shape, and then one
 * of all items. NumPy reads them by calling load() twice on one open file. */
#pragma once

#include "dist/io/npy_header.h"

bool is_ragged(claim_array array);

claim_status ragged_write(int file, claim_array array);

/* A file whose headers have been read, and which is as long as they say. */
struct ragged_source {
    int file;
    size_t lengths_start, rows, length_size, length_swap;
    size_t items_start, items, item_size, item_swap;
};

/* Do the lengths add up to the items? */
claim_status ragged_check(const struct ragged_source *source);

/* After that check, into an array that fits. */
claim_status ragged_read(const struct ragged_source *source, claim_array array);
