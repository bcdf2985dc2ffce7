#include "dist/span.h"

/* How many members lie below `index`, counted from some fixed point and ignoring the bounds. */
static ptrdiff_t rank(const struct span *span, ptrdiff_t index)
{
    if (span->period == 0)
        return index;
    const ptrdiff_t shifted = index + span->phase;
    return shifted / span->period * span->length + smaller(shifted % span->period, span->length);
}

ptrdiff_t span_local_index(const struct span *span, ptrdiff_t index)
{
    return span->local + rank(span, index) - rank(span, span->first);
}

/* The first member from `index` on, ignoring the bounds. */
static ptrdiff_t next_member(const struct span *span, ptrdiff_t index)
{
    if (span->period == 0)
        return index;
    const ptrdiff_t into = (index + span->phase) % span->period;
    return into < span->length ? index : index + span->period - into;
}

/* Where the block that holds `member` ends. */
static ptrdiff_t block_end(const struct span *span, ptrdiff_t member)
{
    if (span->period == 0)
        return span->end;
    return smaller(span->end, member + span->length - (member + span->phase) % span->period);
}

static ptrdiff_t modulo(ptrdiff_t value, ptrdiff_t period)
{
    const ptrdiff_t rest = value % period;
    return rest < 0 ? rest + period : rest;
}

struct span span_cyclic(ptrdiff_t extent, ptrdiff_t length, ptrdiff_t offset, ptrdiff_t turn,
                        ptrdiff_t turns)
{
    struct span span = span_range(0, extent);
    if (turns > 1) {
        span.length = length;
        span.period = length * turns;
        span.phase = modulo(offset - turn * length, span.period);
        span.first = smaller(next_member(&span, 0), extent);
    }
    return span;
}

ptrdiff_t span_count(const struct span *span)
{
    return rank(span, span->end) - rank(span, span->first);
}

struct span span_clip(const struct span *span, ptrdiff_t first, ptrdiff_t end)
{
    struct span clipped = *span;
    clipped.first = next_member(span, larger(first, span->first));
    clipped.end = larger(clipped.first, smaller(end, span->end));
    clipped.local = span_local_index(span, clipped.first);
    return clipped;
}

struct span span_shift(const struct span *span, ptrdiff_t shift)
{
    struct span shifted = *span;
    shifted.first += shift;
    shifted.end += shift;
    if (span->period != 0)
        shifted.phase = modulo(span->phase - shift, span->period);
    return shifted;
}

/* After how many indices both spans repeat, or `limit` if that is sooner. */
static ptrdiff_t common_period(const struct span *a, const struct span *b, ptrdiff_t limit)
{
    if (a->period == 0 || b->period == 0)
        return smaller(a->period + b->period, limit);
    ptrdiff_t divisor = a->period;
    for (ptrdiff_t other = b->period; other != 0;) {
        const ptrdiff_t rest = divisor % other;
        divisor = other;
        other = rest;
    }
    ptrdiff_t multiple;
    if (__builtin_mul_overflow(a->period / divisor, b->period, &multiple))
        return limit;
    return smaller(multiple, limit);
}

/* The shared run [begin, begin + length) and its repetitions, of which `end` may cut the last. */
static void repeat_run(const struct span *to, const struct span *from, ptrdiff_t begin,
                       ptrdiff_t length, ptrdiff_t period, segment_fn *fn, void *arg)
{
    const ptrdiff_t end = smaller(to->end, from->end);
    struct segment segment = {
        .length = length,
        .repeat = (end - begin - length) / period + 1,
        .to = span_local_index(to, begin),
        .to_step = rank(to, begin + period) - rank(to, begin),
        .from = span_local_index(from, begin),
        .from_step = rank(from, begin + period) - rank(from, begin),
    };
    fn(&segment, arg);

    segment.length = end - begin - segment.repeat * period;
    if (segment.length > 0) {
        segment.to += segment.repeat * segment.to_step;
        segment.from += segment.repeat * segment.from_step;
        segment.repeat = 1;
        fn(&segment, arg);
    }
}

/* Each block of the span with the longer period, as a plain range against the other span. */
static void intersect_blocks(const struct span *to, const struct span *from, segment_fn *fn,
                             void *arg)
{
    const struct span *coarse = to->period > from->period ? to : from;
    const ptrdiff_t end = smaller(to->end, from->end);
    for (ptrdiff_t at = next_member(coarse, larger(to->first, from->first)); at < end;) {
        struct span block = span_range(at, block_end(coarse, at));
        block.local = span_local_index(coarse, at);
        span_intersect(coarse == to ? &block : to, coarse == to ? from : &block, fn, arg);
        at = next_member(coarse, block.end);
    }
}

void span_intersect(const struct span *to, const struct span *from, segment_fn *fn, void *arg)
{
    const ptrdiff_t first = larger(to->first, from->first);
    const ptrdiff_t extent = smaller(to->end, from->end) - first;
    if (extent <= 0)
        return;
    if (to->period == 0 && from->period == 0) {
        fn(&(struct segment){extent, 1, span_local_index(to, first), 0,
                             span_local_index(from, first), 0},
           arg);
        return;
    }
    const ptrdiff_t period = common_period(to, from, extent);
    const ptrdiff_t fine = smaller(to->period, from->period);
    /* A block that spans more periods of the other side than the pattern has repetitions is
     * cheaper to list on its own. */
    if (fine != 0 && larger(to->length, from->length) / fine > 3 * (extent / period)) {
        intersect_blocks(to, from, fn, arg);
        return;
    }
    for (ptrdiff_t at = next_member(to, first); at < first + period; at = next_member(to, at)) {
        const ptrdiff_t begin = at;
        at = next_member(from, begin);
        if (at == begin) {
            at = smaller(smaller(block_end(to, begin), block_end(from, begin)), first + period);
            repeat_run(to, from, begin, at - begin, period, fn, arg);
        }
    }
}

static void add_segment(const struct segment *segment, void *sum)
{
    *(ptrdiff_t *)sum += segment->length * segment->repeat;
}

ptrdiff_t span_overlap(const struct span *a, const struct span *b)
{
    if (a->period == 0 && b->period == 0)
        return larger(0, smaller(a->end, b->end) - larger(a->first, b->first));
    ptrdiff_t sum = 0;
    span_intersect(a, b, add_segment, &sum);
    return sum;
}
