/* The items of a ragged array's rows, each in a block of the C heap. */
#pragma once

#include <claims/ragged.h>

/* Replace the row's items with copies of these. It is unchanged after a failure. */
claim_status row_assign(claim_row *row, const void *items, size_t count, size_t item_size);
