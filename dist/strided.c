#include "dist/strided.h"

#include <string.h>

/* Loops stay sorted by their step in the target, so that it is written in order. */
static void add_loop(struct strided *copy, ptrdiff_t count, ptrdiff_t to, ptrdiff_t from)
{
    if (count == 1)
        return;
    unsigned at = copy->depth++;
    for (; at > 0 && copy->loops[at - 1].to > to; at--)
        copy->loops[at] = copy->loops[at - 1];
    copy->loops[at] = (struct loop){(size_t)count, to, from};
    copy->bytes *= (size_t)count;
}

/* Fold each loop that just continues the run, or the loop inside it, into that. */
static void merge_loops(struct strided *copy)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < copy->depth; i++) {
        const struct loop loop = copy->loops[i];
        struct loop *inner = &copy->loops[kept == 0 ? 0 : kept - 1];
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

struct strided strided_of_box(const struct box *box, const ptrdiff_t to_stride[DIMS],
                              const ptrdiff_t from_stride[DIMS], size_t element_size)
{
    struct strided copy = {.bytes = element_size, .run = element_size};
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const struct segment *segment = &box->along[dim];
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

static inline void copy_runs_of(size_t run, const struct loop *loop, char *to, const char *from)
{
    const struct loop own = *loop; /* so that the stores cannot alias it */
    for (ptrdiff_t i = 0; i < (ptrdiff_t)own.count; i++)
        memcpy(to + i * own.to, from + i * own.from, run);
}

/* A run of one number becomes a load and a store. */
static void copy_runs(size_t run, const struct loop *loop, char *to, const char *from)
{
    if (run == 8)
        copy_runs_of(8, loop, to, from);
    else if (run == 4)
        copy_runs_of(4, loop, to, from);
    else if (run == 16)
        copy_runs_of(16, loop, to, from);
    else if (run == 1)
        copy_runs_of(1, loop, to, from);
    else
        copy_runs_of(run, loop, to, from);
}

void strided_copy(const struct strided *copy, char *to, const char *from, size_t begin, size_t end)
{
    if (copy->depth == 0) {
        memcpy(to + (copy->to + (ptrdiff_t)begin), from + (copy->from + (ptrdiff_t)begin),
               end - begin);
        return;
    }
    while (begin < end) {
        const size_t runs_before = begin / copy->run, into_run = begin % copy->run;
        ptrdiff_t to_at = copy->to + (ptrdiff_t)into_run;
        ptrdiff_t from_at = copy->from + (ptrdiff_t)into_run;
        for (size_t i = 0, rest = runs_before; i < copy->depth; rest /= copy->loops[i++].count) {
            to_at += (ptrdiff_t)(rest % copy->loops[i].count) * copy->loops[i].to;
            from_at += (ptrdiff_t)(rest % copy->loops[i].count) * copy->loops[i].from;
        }
        /* The rest of the innermost loop, or a piece of one run. */
        struct loop inner = copy->loops[0];
        const size_t left = end - begin;
        const size_t run = copy->run - into_run < left ? copy->run - into_run : left;
        inner.count -= runs_before % inner.count;
        if (run < copy->run)
            inner.count = 1;
        else if (inner.count > left / copy->run)
            inner.count = left / copy->run;
        copy_runs(run, &inner, to + to_at, from + from_at);
        begin += run * inner.count;
    }
}
