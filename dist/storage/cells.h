/* Packing the cells of a strided copy into a message, and back. A cell is an element, or the
 * claim_row of a ragged array, whose items go with it. */
#pragma once

#include "dist/layout/strided.h"

/* Bytes [begin, end) of a copy's stream. `item_size` is 0 unless the cells are rows. */
struct cell_stretch {
    const struct strided *copy;
    size_t begin, end;
    size_t item_size;
};

/* `from` and `to` are local index 0 of the copy's source and target. */
size_t cells_packed_size(const struct cell_stretch *range, const char *from);

/* Both advance `*packed`. Only rows can fail, for want of memory; each row is then old or new. */
void cells_pack(const struct cell_stretch *range, char **packed, const char *from);
claim_status cells_unpack(const struct cell_stretch *range, char *to, const char **packed);

/* Within one process. */
claim_status cells_copy(const struct cell_stretch *range, char *to, const char *from);

/* Swap all rows of the source with those of the target. */
void cells_swap_rows(const struct strided *copy, char *to, char *from);
