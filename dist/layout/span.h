/* Spans: the indices that a place holds along one dimension. Pure arithmetic. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The indices i in [first, end) with (i + phase) % period < length, or all of them if period is 0.
 * They are stored side by side, from local index `local` on.
 * Invariant: `first` is a member, unless first == end. Only a span with no period goes below 0. */
struct index_span {
    ptrdiff_t first, end, local;
    ptrdiff_t length, period, phase;
};

/* Indices that two spans share, by their local indices on either side: `length` of them in a row,
 * and that `repeat` times. */
struct span_segment {
    ptrdiff_t length, repeat;
    ptrdiff_t to, to_step;
    ptrdiff_t from, from_step;
};

static inline ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b)
{
    return a < b ? a : b;
}

static inline ptrdiff_t larger(ptrdiff_t a, ptrdiff_t b)
{
    return a > b ? a : b;
}

/* All of [first, end), at local indices from 0. */
static inline struct index_span span_range(ptrdiff_t first, ptrdiff_t end)
{
    return (struct index_span){.first = first, .end = end};
}

/* Every `turns`-th block of `length` in [0, extent), starting with block `turn`, where index 0
 * lies `offset` into the first block. */
struct index_span span_cyclic(ptrdiff_t extent, ptrdiff_t length, ptrdiff_t offset, ptrdiff_t turn,
                              ptrdiff_t turns);

ptrdiff_t span_count(const struct index_span *span);
ptrdiff_t span_local_index(const struct index_span *span, ptrdiff_t index);

/* The members in [first, end), at the same local indices. */
struct index_span span_clip(const struct index_span *span, ptrdiff_t first, ptrdiff_t end);

/* Add `shift` to every member. */
struct index_span span_shift(const struct index_span *span, ptrdiff_t shift);

typedef void segment_fn(const struct span_segment *segment, void *arg);

/* List the shared indices, each once. Regular patterns take few segments, however long they are. */
void span_intersect(const struct index_span *to, const struct index_span *from, segment_fn *fn,
                    void *arg);

ptrdiff_t span_overlap(const struct index_span *a, const struct index_span *b);
