/* The one way to touch the memory of another place: directly if it is in this process, and
 * otherwise by closures of bounded size. The caller keeps the arrays pinned or frozen. */
#pragma once

#include "dist/storage/array.h"

/* One end of a transfer, as a plain value: a part, or a buffer in this process. */
struct endpoint {
    claim_array array;
    claim_place place;
    unsigned part_index;
    bool coming; /* in the placement that a move is building */
    char *buffer;
    size_t item_size; /* of a ragged array; it is enough that one end has it */
};

struct endpoint endpoint_of_part(const struct array *array, unsigned part_index);
struct endpoint endpoint_of_coming_part(const struct array *array, unsigned part_index);

/* Contiguous bytes of an endpoint, from `offset` bytes after its local index 0. */
claim_status transfer_read(const struct endpoint *endpoint, ptrdiff_t offset, char *into,
                           size_t bytes);
claim_status transfer_write(const struct endpoint *endpoint, ptrdiff_t offset, const char *from,
                            size_t bytes);

/* Carry out bytes [begin, end) of a copy. Between endpoints in this process it cannot fail, unless
 * they are ragged. */
claim_status transfer(const struct endpoint *to, const struct endpoint *from,
                      const struct strided *copy, size_t begin, size_t end);

/* All of a copy; a large one on all cores of the caller's place, if `spread`. */
claim_status transfer_all(const struct endpoint *to, const struct endpoint *from,
                          const struct strided *copy, bool spread);

/* Can rows go from one part to the other as pages? */
bool transfer_can_remap(const struct endpoint *to, const struct endpoint *from);

/* Carry out a contiguous copy between such parts, and leave the source of it undefined.
 * Returns the bytes that went with no copy. */
size_t transfer_remap(const struct endpoint *to, const struct endpoint *from,
                      const struct strided *copy);
