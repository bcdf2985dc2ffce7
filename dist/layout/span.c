#include "dist/layout/span.h"

/* How many members lie below `index`, counted from some fixed point and ignoring the bounds. */
static ptrdiff_t rank(const struct index_span *span, ptrdiff_t index)
{
    if (span->period == 0)
        return index;
    const ptrdiff_t shifted = index + span->phase;
    return shifted / span->period * span->length + smaller(shifted % span->period, span->length);
}

ptrdiff_t span_local_index(const struct index_span *span, ptrdiff_t index)
{
    return span->local + rank(span, index) - rank(span, span->first);
}

/* The first member from `index` on, ignoring the bounds. */
static ptrdiff_t next_member(const struct index_span *span, ptrdiff_t index)
{
    if (span->period == 0)
        return index;
    const ptrdiff_t into = (index + span->phase) % span->period;
    return into < span->length ? index : index + span->period - into;
}

/* Where the block that holds `member` ends. */
static ptrdiff_t block_end(const struct index_span *span, ptrdiff_t member)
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

struct index_span span_cyclic(ptrdiff_t extent, ptrdiff_t length, ptrdiff_t offset, ptrdiff_t turn,
                              ptrdiff_t turns)
{
    struct index_span span = span_range(0, extent);
    if (turns > 1) {
        span.length = length;
        span.period = length * turns;
        span.phase = modulo(offset - turn * length, span.period);
        span.first = smaller(next_member(&span, 0), extent);
    }
    return span;
}

ptrdiff_t span_count(const struct index_span *span)
{
    return rank(span, span->end) - rank(span, span->first);
}

struct index_span span_clip(const struct index_span *span, ptrdiff_t first, ptrdiff_t end)
{
    struct index_span clipped = *span;
    clipped.first = next_member(span, larger(first, span->first));
    clipped.end = larger(clipped.first, smaller(end, span->end));
    clipped.local = span_local_index(span, clipped.first);
    return clipped;
}

struct index_span span_shift(const struct index_span *span, ptrdiff_t shift)
{
    struct index_span shifted = *span;
    shifted.first += shift;
    shifted.end += shift;
    if (span->period != 0)
        shifted.phase = modulo(span->phase - shift, span->period);
    return shifted;
}

/* The greatest common divisor of a and b, and the factor with a * factor = divisor, modulo b. */
struct divisor {
    ptrdiff_t value, factor;
};

static struct divisor common_divisor(ptrdiff_t a, ptrdiff_t b)
{
    struct divisor divisor = {a, 1};
    for (struct divisor next = {b, 0}; next.value != 0;) {
        const ptrdiff_t times = divisor.value / next.value;
        const struct divisor rest = {divisor.value - times * next.value,
                                     divisor.factor - times * next.factor};
        divisor = next;
        next = rest;
    }
    return divisor;
}

/* After how many indices both spans repeat, or `limit` if that is sooner. */
static ptrdiff_t common_period(const struct index_span *a, const struct index_span *b,
                               ptrdiff_t limit)
{
    if (a->period == 0 || b->period == 0)
        return smaller(a->period + b->period, limit);
    ptrdiff_t multiple;
    if (__builtin_mul_overflow(a->period / common_divisor(a->period, b->period).value, b->period,
                               &multiple))
        return limit;
    return smaller(multiple, limit);
}

/* The shared run [begin, begin + length) and its repetitions, of which `end` may cut the last. */
static void repeat_run(const struct index_span *to, const struct index_span *from, ptrdiff_t begin,
                       ptrdiff_t length, ptrdiff_t period, segment_fn *fn, void *arg)
{
    const ptrdiff_t end = smaller(to->end, from->end);
    struct span_segment segment = {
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
static void intersect_blocks(const struct index_span *to, const struct index_span *from,
                             segment_fn *fn, void *arg)
{
    const struct index_span *coarse = to->period > from->period ? to : from;
    const ptrdiff_t end = smaller(to->end, from->end);
    for (ptrdiff_t at = next_member(coarse, larger(to->first, from->first)); at < end;) {
        struct index_span block = span_range(at, block_end(coarse, at));
        block.local = span_local_index(coarse, at);
        span_intersect(coarse == to ? &block : to, coarse == to ? from : &block, fn, arg);
        at = next_member(coarse, block.end);
    }
}

/* All repetitions of a run, one of which starts at `begin`, that lie within both spans' bounds. */
static void repeat_run_within(const struct index_span *to, const struct index_span *from,
                              ptrdiff_t begin, ptrdiff_t length, ptrdiff_t period, segment_fn *fn,
                              void *arg)
{
    const ptrdiff_t first = larger(to->first, from->first), end = smaller(to->end, from->end);
    begin = first + modulo(begin - first, period);
    const ptrdiff_t cut_off = smaller(begin - period + length, end) - first;
    if (cut_off > 0)
        repeat_run(to, from, first, cut_off, end - first, fn, arg);
    if (begin < end)
        repeat_run(to, from, begin, smaller(length, end - begin), period, fn, arg);
}

/* Two blocks overlap if the distance between their starts, the lead, is small enough. For each such
 * lead the Chinese remainder theorem gives the position, which saves a walk over all blocks of two
 * different periods. Returns false, with nothing listed, if that walk of `steps` is as cheap. */
static bool intersect_by_leads(const struct index_span *to, const struct index_span *from,
                               ptrdiff_t steps, segment_fn *fn, void *arg)
{
    enum { MOST_TURNS = 1 << 20 }; /* so that nothing overflows */
    const struct divisor divisor = common_divisor(to->period, from->period);
    const ptrdiff_t turns = from->period / divisor.value, offset = to->phase - from->phase;
    if ((to->length + from->length) / divisor.value >= steps || turns > MOST_TURNS ||
        to->period > (ptrdiff_t)MOST_TURNS * MOST_TURNS)
        return false;
    ptrdiff_t lead = 1 - to->length + modulo(to->length - 1 - offset, divisor.value);
    for (; lead < from->length; lead += divisor.value) {
        const ptrdiff_t turn = (lead + offset) / divisor.value % turns * divisor.factor % turns;
        const ptrdiff_t skipped = larger(0, -lead);
        repeat_run_within(to, from, turn * to->period - to->phase + skipped,
                          smaller(to->length, from->length - lead) - skipped, turns * to->period,
                          fn, arg);
    }
    return true;
}

void span_intersect(const struct index_span *to, const struct index_span *from, segment_fn *fn,
                    void *arg)
{
    const ptrdiff_t first = larger(to->first, from->first);
    const ptrdiff_t extent = smaller(to->end, from->end) - first;
    if (extent <= 0)
        return;
    if (to->period == 0 && from->period == 0) {
        fn(&(struct span_segment){extent, 1, span_local_index(to, first), 0,
                                  span_local_index(from, first), 0},
           arg);
        return;
    }
    const ptrdiff_t period = common_period(to, from, extent);
    const ptrdiff_t fine = smaller(to->period, from->period);
    if (fine > 0 &&
        intersect_by_leads(to, from, period / larger(to->period, from->period), fn, arg))
        return;
    /* A block that spans more periods of the other side than the pattern has repetitions is
     * cheaper to list on its own. */
    if (fine > 0 && larger(to->length, from->length) / fine > 3 * (extent / period)) {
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

static void add_segment(const struct span_segment *segment, void *sum)
{
    *(ptrdiff_t *)sum += segment->length * segment->repeat;
}

ptrdiff_t span_overlap(const struct index_span *a, const struct index_span *b)
{
    if (a->period == 0 && b->period == 0)
        return larger(0, smaller(a->end, b->end) - larger(a->first, b->first));
    ptrdiff_t sum = 0;
    span_intersect(a, b, add_segment, &sum);
    return sum;
}
