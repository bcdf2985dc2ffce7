#include "dist/layout/strided.h"

#include <string.h>

/* Loops stay sorted by their step in the target, so that it is written in order. */
static void add_loop(struct strided *copy, ptrdiff_t count, ptrdiff_t to, ptrdiff_t from)
{
    if (count == 1)
        return;
    unsigned at = copy->depth++;
    for (; at > 0 && copy->loops[at - 1].to > to; at--)
        copy->loops[at] = copy->loops[at - 1];
    copy->loops[at] = (struct copy_loop){(size_t)count, to, from};
    copy->bytes *= (size_t)count;
}

/* Fold each loop that just continues the run, or the loop inside it, into that. */
static void merge_loops(struct strided *copy)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < copy->depth; i++) {
        const struct copy_loop loop = copy->loops[i];
        struct copy_loop *inner = &copy->loops[kept == 0 ? 0 : kept - 1];
        if (kept == 0 && loop.to == (ptrdiff_t)copy->run && loop.from == loop.to)
            copy->run *= loop.count;
        else if (kept > 0 && loop.to == inner->to * (ptrdiff_t)inner->count &&
                 loop.from == inner->from * (ptrdiff_t)inner->count)
            inner->count *= loop.count;
        else
            copy->loops[kept++] = loop;
    }
    copy->depth = kept;
}

struct strided strided_of_box(const struct plan_box *box, const ptrdiff_t to_stride[DIMS],
                              const ptrdiff_t from_stride[DIMS], size_t element_size)
{
    struct strided copy = {.bytes = element_size, .run = element_size};
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const struct span_segment *segment = &box->along[dim];
        const ptrdiff_t to = to_stride[dim] * (ptrdiff_t)element_size;
        const ptrdiff_t from = from_stride[dim] * (ptrdiff_t)element_size;
        copy.to += segment->to * to;
        copy.from += segment->from * from;
        add_loop(&copy, segment->length, to, from);
        add_loop(&copy, segment->repeat, segment->to_step * to, segment->from_step * from);
    }
    merge_loops(&copy);
    return copy;
}

static void swap(ptrdiff_t *a, ptrdiff_t *b)
{
    const ptrdiff_t kept = *a;
    *a = *b;
    *b = kept;
}

struct strided strided_reversed(struct strided copy)
{
    swap(&copy.to, &copy.from);
    for (unsigned i = 0; i < copy.depth; i++)
        swap(&copy.loops[i].to, &copy.loops[i].from);
    return copy;
}

struct strided strided_packing(struct strided copy, size_t begin)
{
    copy.to = -(ptrdiff_t)begin;
    size_t step = copy.run;
    for (unsigned i = 0; i < copy.depth; i++) {
        copy.loops[i].to = (ptrdiff_t)step;
        step *= copy.loops[i].count;
    }
    return copy;
}

bool strided_reads_one_run(const struct strided *copy)
{
    const struct strided packing = strided_packing(*copy, 0);
    for (unsigned i = 0; i < copy->depth; i++)
        if (copy->loops[i].from != packing.loops[i].to)
            return false;
    return true;
}

struct copy_offsets {
    ptrdiff_t to, from;
};

static struct copy_offsets offsets_of(const struct strided *copy, size_t byte)
{
    size_t rest = byte < copy->run ? 0 : byte / copy->run;
    const ptrdiff_t into_run = (ptrdiff_t)(byte - rest * copy->run);
    struct copy_offsets at = {copy->to + into_run, copy->from + into_run};
    for (const struct copy_loop *loop = copy->loops; rest > 0; rest /= loop++->count) {
        at.to += (ptrdiff_t)(rest % loop->count) * loop->to;
        at.from += (ptrdiff_t)(rest % loop->count) * loop->from;
    }
    return at;
}

ptrdiff_t strided_source_of(const struct strided *copy, size_t byte)
{
    return offsets_of(copy, byte).from;
}

/* Two loops of runs. It is passed by value, so that no store can alias it. */
struct copy_plane {
    size_t run;
    struct copy_loop inner, outer;
};

/* With a constant `word`, a run of one to two words is as many loads and stores, and no call. */
static inline __attribute__((always_inline)) void
copy_words(struct copy_plane plane, size_t word, size_t second, char *to, const char *from)
{
    for (ptrdiff_t j = 0; j < (ptrdiff_t)plane.outer.count; j++) {
        char *target = to + j * plane.outer.to;
        const char *source = from + j * plane.outer.from;
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < (ptrdiff_t)plane.inner.count; i++) {
            memcpy(target + i * plane.inner.to, source + i * plane.inner.from, word);
            if (second != 0)
                memcpy(target + i * plane.inner.to + second, source + i * plane.inner.from + second,
                       word);
        }
    }
}

static inline __attribute__((always_inline)) void copy_by(struct copy_plane plane, size_t word,
                                                          char *to, const char *from)
{
    if (plane.run == word)
        copy_words(plane, word, 0, to, from);
    else
        copy_words(plane, word, plane.run - word, to, from);
}

static void copy_runs(struct copy_plane plane, char *to, const char *from)
{
    if (plane.run > 64)
        copy_words(plane, plane.run, 0, to, from);
    else if (plane.run >= 32)
        copy_by(plane, 32, to, from);
    else if (plane.run >= 16)
        copy_by(plane, 16, to, from);
    else if (plane.run >= 8)
        copy_by(plane, 8, to, from);
    else if (plane.run >= 4)
        copy_by(plane, 4, to, from);
    else if (plane.run >= 2)
        copy_by(plane, 2, to, from);
    else
        copy_words(plane, 1, 0, to, from);
}

enum { LINE = 64, LEAST_TILED_RUN = 4 };

/* A square of words with a cache line for each side, so that no line has to stay in the cache: rows
 * that are a power of two apart compete for one set. Nor does the hardware foresee so many streams,
 * so this asks for the lines of the next tile along the outer loop. */
static inline __attribute__((always_inline)) void
transpose_tile(struct copy_plane plane, size_t word, char *to, const char *from)
{
    const ptrdiff_t side = (ptrdiff_t)(LINE / word);
    char lines[LINE / LEAST_TILED_RUN][LINE];
    for (ptrdiff_t i = 0; i < side; i++) {
        memcpy(lines[i], from + i * plane.inner.from, LINE);
        __builtin_prefetch(from + i * plane.inner.from + LINE, 0, 2);
    }
    for (ptrdiff_t j = 0; j < side; j++) {
        __builtin_prefetch(to + (j + side) * plane.outer.to, 1, 2);
#pragma GCC unroll 16
        for (ptrdiff_t i = 0; i < side; i++)
            memcpy(to + j * plane.outer.to + (size_t)i * word, lines[i] + (size_t)j * word, word);
    }
}

static inline __attribute__((always_inline)) void
transpose_words(struct copy_plane plane, size_t word, char *to, const char *from)
{
    const size_t side = LINE / word;
    const size_t inner = plane.inner.count / side * side, outer = plane.outer.count / side * side;
    for (size_t j = 0; j < outer; j += side)
        for (size_t i = 0; i < inner; i += side)
            transpose_tile(plane, word, to + (ptrdiff_t)j * plane.outer.to + i * word,
                           from + (ptrdiff_t)i * plane.inner.from + j * word);
    struct copy_plane rest = plane;
    rest.inner.count -= inner;
    if (rest.inner.count > 0)
        copy_runs(rest, to + inner * word, from + (ptrdiff_t)inner * plane.inner.from);
    rest.inner.count = inner;
    rest.outer.count -= outer;
    if (rest.outer.count > 0)
        copy_runs(rest, to + (ptrdiff_t)outer * plane.outer.to, from + outer * word);
}

static void copy_plane(struct copy_plane plane, char *to, const char *from)
{
    const bool transposes =
        plane.inner.to == (ptrdiff_t)plane.run && plane.outer.from == plane.inner.to;
    if (transposes && plane.run == 4)
        transpose_words(plane, 4, to, from);
    else if (transposes && plane.run == 8)
        transpose_words(plane, 8, to, from);
    else if (transposes && plane.run == 16)
        transpose_words(plane, 16, to, from);
    else
        copy_runs(plane, to, from);
}

/* Loops in the order in which they run. The innermost goes in strips of `strip` iterations, and
 * each strip runs for all iterations of the second loop. */
struct loop_nest {
    size_t run, strip;
    unsigned depth;
    struct copy_loop loops[2 * DIMS];
};

static void run_nest(const struct loop_nest *nest, unsigned depth, char *to, const char *from)
{
    const struct copy_loop *loop = &nest->loops[depth > 2 ? depth - 1 : 0];
    if (depth > 2) {
        for (ptrdiff_t i = 0; i < (ptrdiff_t)loop->count; i++)
            run_nest(nest, depth - 1, to + i * loop->to, from + i * loop->from);
        return;
    }
    struct copy_plane plane = {nest->run, *loop,
                               depth == 2 ? loop[1] : (struct copy_loop){.count = 1}};
    for (size_t done = 0; done < loop->count; done += plane.inner.count) {
        plane.inner.count = loop->count - done < nest->strip ? loop->count - done : nest->strip;
        copy_plane(plane, to + (ptrdiff_t)done * loop->to, from + (ptrdiff_t)done * loop->from);
    }
}

static void bring_forward(struct loop_nest *nest, unsigned to, unsigned from)
{
    const struct copy_loop loop = nest->loops[from];
    memmove(&nest->loops[to + 1], &nest->loops[to], (from - to) * sizeof loop);
    nest->loops[to] = loop;
}

/* The innermost loop has the smallest step in the target, unless it is short. If another has the
 * smallest in the source, it comes second, and strips keep its cache lines until they are used. */
static void arrange(struct loop_nest *nest)
{
    enum { SHORT_LOOP = 8, STRIP = 64 };
    const struct copy_loop *loops = nest->loops;
    unsigned writer = 0, reader = 0;
    for (unsigned i = 1; i < nest->depth; i++)
        writer = loops[i].to < loops[writer].to ? i : writer;
    bring_forward(nest, 0, writer);
    for (unsigned i = 1; i < nest->depth; i++)
        reader = loops[i].from < loops[reader].from ? i : reader;
    if (reader > 0)
        bring_forward(nest, 1, reader);
    const bool is_short = loops[0].count < SHORT_LOOP && loops[1].count > loops[0].count;
    if (is_short)
        bring_forward(nest, 0, 1);
    if (is_short || reader > 0)
        nest->strip = STRIP;
}

/* Copy the largest box of the stream that starts at `begin`, and return its bytes. */
static size_t copy_box(const struct strided *copy, char *to, const char *from, size_t begin,
                       size_t end)
{
    const struct copy_offsets at = offsets_of(copy, begin);
    const size_t into_run = begin % copy->run, left = end - begin;
    if (into_run != 0 || left <= copy->run) {
        const size_t bytes = copy->run - into_run < left ? copy->run - into_run : left;
        memcpy(to + at.to, from + at.from, bytes);
        return bytes;
    }
    struct loop_nest nest;
    nest.run = copy->run;
    nest.strip = SIZE_MAX;
    nest.depth = 0;
    size_t bytes = copy->run;
    for (bool whole = true; whole && nest.depth < copy->depth && bytes <= left; nest.depth++) {
        struct copy_loop loop = copy->loops[nest.depth];
        const size_t turns = loop.count;
        if (begin != 0)
            loop.count -= begin / bytes % turns;
        if (loop.count * bytes > left)
            loop.count = left / bytes;
        whole = loop.count == turns;
        bytes *= loop.count;
        nest.loops[nest.depth] = loop;
    }
    if (nest.depth > 1)
        arrange(&nest);
    run_nest(&nest, nest.depth, to + at.to, from + at.from);
    return bytes;
}

void strided_copy(const struct strided *copy, char *to, const char *from, size_t begin, size_t end)
{
    if (copy->depth == 0) {
        memcpy(to + (copy->to + (ptrdiff_t)begin), from + (copy->from + (ptrdiff_t)begin),
               end - begin);
        return;
    }
    while (begin < end)
        begin += copy_box(copy, to, from, begin, end);
}
