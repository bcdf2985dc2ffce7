/* Strided copies: a box of a plan, turned into loops over bytes. A plain value. */
#pragma once

#include "dist/layout/plan.h"

/* The copy is a stream of `bytes`, made of contiguous runs. Offsets and steps are in bytes. */
struct strided {
    size_t bytes, run;
    ptrdiff_t to, from;
    unsigned depth;
    struct copy_loop {
        size_t count;
        ptrdiff_t to, from;
    } loops[2 * DIMS]; /* innermost first */
};

/* Both sets of strides count elements, and are indexed by the axes of the box. Offsets count from
 * local index 0. */
struct strided strided_of_box(const struct plan_box *box, const ptrdiff_t to_stride[DIMS],
                              const ptrdiff_t from_stride[DIMS], size_t element_size);

/* The same copy in the other direction. */
struct strided strided_reversed(struct strided copy);

/* The same copy into a buffer that holds the stream from byte `begin` on. */
struct strided strided_packing(struct strided copy, size_t begin);

/* Is the stream in one piece in the source? */
bool strided_reads_one_run(const struct strided *copy);

/* The offset in the source of this byte of the stream. */
ptrdiff_t strided_source_of(const struct strided *copy, size_t byte);

/* Copy bytes [begin, end) of the stream, in any order. */
void strided_copy(const struct strided *copy, char *to, const char *from, size_t begin, size_t end);
