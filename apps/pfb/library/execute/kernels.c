#include "kernels.h"

#include <math.h>
#include <string.h>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(__AVX512BW__)
enum { WIDTH = 8 };
#elif defined(__AVX2__)
enum { WIDTH = 4 };
#else
enum { WIDTH = 2 };
#endif

#define INLINE static inline __attribute__((always_inline))

enum { ROW_VECTORS = ROW_LANES / WIDTH };

typedef double vector __attribute__((vector_size(WIDTH * sizeof(double))));
/* As a condition, each lane is all ones or all zeroes. */
typedef int64_t bits __attribute__((vector_size(WIDTH * sizeof(double))));

INLINE bits swap_bytes(bits lanes)
{
#if defined(__AVX2__)
    const __m128i order = _mm_set_epi64x(0x08090a0b0c0d0e0f, 0x0001020304050607);
#endif
#if defined(__AVX512BW__)
    return (bits)_mm512_shuffle_epi8((__m512i)lanes, _mm512_broadcast_i32x4(order));
#elif defined(__AVX2__)
    return (bits)_mm256_shuffle_epi8((__m256i)lanes, _mm256_broadcastsi128_si256(order));
#else
    for (int i = 0; i < WIDTH; i++)
        lanes[i] = (int64_t)__builtin_bswap64((uint64_t)lanes[i]);
    return lanes;
#endif
}

INLINE vector all(double value)
{
    return value - (vector){0};
}

INLINE vector choose(bits condition, vector yes, vector no)
{
    return (vector)((condition & (bits)yes) | (~condition & (bits)no));
}

INLINE bits is_nan(vector values)
{
    return values != values; /* NOLINT(misc-redundant-expression) */
}

INLINE int64_t lane_sum(bits lanes)
{
    int64_t sum = 0;
    for (int i = 0; i < WIDTH; i++)
        sum += lanes[i];
    return sum;
}

/* The lanes of the vector at `index` that come before `end`. */
INLINE bits before(size_t index, size_t end)
{
    static const int64_t numbers[ROW_LANES] = {0, 1, 2, 3, 4, 5, 6, 7};
    bits lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes < (int64_t)(end - index);
}

static const bits NO_LANE = {0};

INLINE vector get(const double *from)
{
    vector values;
    memcpy(&values, from, sizeof values);
    return values;
}

INLINE void put(double *to, vector values)
{
    memcpy(to, &values, sizeof values);
}

struct loaded {
    vector values;
    bits gaps;
};

INLINE struct loaded load(struct cells cells, size_t index)
{
    const bits stored = (bits)get(cells.values + index);
    return (struct loaded){(vector)(cells.swapped ? swap_bytes(stored) : stored),
                           stored == (int64_t)cells.gap};
}

/* Which NaN an operation gives depends on the processor, so all become the same one. */
INLINE vector settled(struct loaded result)
{
    return (vector)((bits)choose(is_nan(result.values), all(NAN), result.values) | result.gaps);
}

static void decode(double *values, size_t count, bool swapped, const double *missing,
                   size_t missing_count)
{
    for (size_t i = 0; i < count; i += WIDTH) {
        struct loaded cell = {load((struct cells){values, GAP, swapped}, i).values, NO_LANE};
        for (size_t k = 0; k < missing_count; k++)
            cell.gaps |= isnan(missing[k]) ? is_nan(cell.values) : cell.values == missing[k];
        put(values + i, settled(cell));
    }
}

static uint64_t encode(double *to, struct cells from, size_t count, double fill, bool swapped)
{
    bits gaps = NO_LANE;
    for (size_t i = 0; i < count; i += WIDTH) {
        const struct loaded cell = load(from, i);
        const vector values =
            choose(cell.gaps, all(fill), settled((struct loaded){cell.values, NO_LANE}));
        put(to + i, swapped ? (vector)swap_bytes((bits)values) : values);
        gaps -= cell.gaps & before(i, count);
    }
    return (uint64_t)lane_sum(gaps);
}

INLINE vector fold(pfb_reduction op, vector kept, vector next, bits ignored)
{
    switch (op) {
    case PFB_MIN:
        return choose(((next < kept) | is_nan(next)) & ~ignored, next, kept);
    case PFB_MAX:
        return choose(((next > kept) | is_nan(next)) & ~ignored, next, kept);
    case PFB_LAST:
        return choose(ignored, kept, next);
    default: /* A sum starts at +0 and so is never -0, which makes adding +0 harmless. */
        return kept + (vector)((bits)next & ~ignored);
    }
}

INLINE struct loaded operate(pfb_operator op, struct loaded a, struct loaded b)
{
    const bits gaps = a.gaps | b.gaps, active = (b.values > 0) & ~b.gaps;
    switch (op) {
    case PFB_ADD:
        return (struct loaded){a.values + b.values, gaps};
    case PFB_SUBTRACT:
        return (struct loaded){a.values - b.values, gaps};
    case PFB_MULTIPLY:
        return (struct loaded){a.values * b.values, gaps};
    case PFB_DIVIDE:
        return (struct loaded){a.values / b.values, gaps};
    case PFB_LESSER:
        return (struct loaded){fold(PFB_MIN, a.values, b.values, NO_LANE), gaps};
    case PFB_GREATER:
        return (struct loaded){fold(PFB_MAX, a.values, b.values, NO_LANE), gaps};
    case PFB_AT_LEAST:
        return (struct loaded){choose(a.values >= b.values, all(1), all(0)), gaps};
    case PFB_MASK:
        return (struct loaded){a.values, a.gaps | ~active};
    case PFB_MASK_TO_ZERO:
        return (struct loaded){choose(active, a.values, all(0)), a.gaps & active};
    default:
        return (struct loaded){choose(a.gaps, b.values, a.values), a.gaps & b.gaps};
    }
}

/* Turns `op` into a constant, so that each case gets a loop of its own. */
#define SPECIALIZE(constant, function, ...)                                                        \
    case constant:                                                                                 \
        function(constant, __VA_ARGS__);                                                           \
        break

INLINE void combine_with(pfb_operator op, double *to, struct cells a, struct cells b, size_t count)
{
    for (size_t i = 0; i < count; i += WIDTH)
        put(to + i, settled(operate(op, load(a, i), load(b, i))));
}

static void combine(pfb_operator op, double *to, struct cells a, struct cells b, size_t count)
{
    switch (op) {
        SPECIALIZE(PFB_ADD, combine_with, to, a, b, count);
        SPECIALIZE(PFB_SUBTRACT, combine_with, to, a, b, count);
        SPECIALIZE(PFB_MULTIPLY, combine_with, to, a, b, count);
        SPECIALIZE(PFB_DIVIDE, combine_with, to, a, b, count);
        SPECIALIZE(PFB_LESSER, combine_with, to, a, b, count);
        SPECIALIZE(PFB_GREATER, combine_with, to, a, b, count);
        SPECIALIZE(PFB_AT_LEAST, combine_with, to, a, b, count);
        SPECIALIZE(PFB_MASK, combine_with, to, a, b, count);
        SPECIALIZE(PFB_MASK_TO_ZERO, combine_with, to, a, b, count);
        SPECIALIZE(PFB_FILL, combine_with, to, a, b, count);
    }
}

static void storage(double *to, const struct cells inputs[4], double volume, size_t count)
{
    const struct cells pressures = inputs[0], saturations = inputs[1];
    const struct cells porosities = inputs[2], specific_storages = inputs[3];
    for (size_t i = 0; i < count; i += WIDTH) {
        const struct loaded p = load(pressures, i), s = load(saturations, i);
        const struct loaded phi = load(porosities, i), ss = load(specific_storages, i);
        const vector compressed = ss.values * choose(p.values < 0, all(0), p.values);
        put(to + i, settled((struct loaded){s.values * (phi.values + compressed) * volume,
                                            p.gaps | s.gaps | phi.gaps | ss.gaps}));
    }
}

static void rise(double *head, double *stopped, struct cells heads, struct cells saturation,
                 size_t count)
{
    for (size_t i = 0; i < count; i += WIDTH) {
        const struct loaded kept = load(computed(head), i), next = load(heads, i);
        const struct loaded s = load(saturation, i);
        const bits open = before(i, count) & ~(next.gaps | s.gaps) & (get(stopped + i) == 0);
        const bits unsaturated = s.values < 1;
        put(head + i, choose(open & (kept.gaps | ~unsaturated), settled(next), kept.values));
        put(stopped + i, choose(open & unsaturated, all(1), get(stopped + i)));
    }
}

INLINE vector fold_in(pfb_reduction op, vector kept, struct loaded next, bits inside, bits *gaps)
{
    if (op == COUNT_GAPS)
        return fold(PFB_SUM, kept, all(1), ~(next.gaps & inside));
    *gaps |= next.gaps & inside;
    return fold(op, kept, next.values, next.gaps | ~inside);
}

/* One vector of each layer, so that the kept cells are loaded and stored only once. */
INLINE void fold_stack(pfb_reduction op, double *into, struct cells cells, size_t layers,
                       size_t layer, bits inside, bits *gaps)
{
    vector kept = fold_in(op, get(into), load(cells, 0), inside, gaps);
    for (size_t z = 1; z < layers; z++)
        kept = fold_in(op, kept, load(cells, z * layer), inside, gaps);
    put(into, kept);
}

INLINE void fold_across_with(pfb_reduction op, double *into, size_t stride, struct cell_rows rows,
                             size_t layers, bits *gaps)
{
    const size_t body = rows.width - rows.width % WIDTH, layer = rows.count * rows.width;
    const bits tail = before(body, rows.width);
    for (size_t row = 0; row < rows.count; row++, into += stride) {
        const struct cells cells = cells_from(rows.cells, row * rows.width);
        /* The block has pushed the kept cells out of the cache, and their rows lie apart. */
        const double *ahead = into + (row + 2 < rows.count ? 2 * stride : 0);
        for (size_t i = 0; i < body; i += WIDTH) {
            __builtin_prefetch(ahead + i);
            fold_stack(op, into + i, cells_from(cells, i), layers, layer, ~NO_LANE, gaps);
        }
        __builtin_prefetch(ahead + body);
        if (body < rows.width)
            fold_stack(op, into + body, cells_from(cells, body), layers, layer, tail, gaps);
    }
}

static bool fold_across(pfb_reduction op, double *into, size_t stride, const struct cell_rows *rows,
                        size_t layers)
{
    bits gaps = NO_LANE;
    switch (op) {
        SPECIALIZE(PFB_MIN, fold_across_with, into, stride, *rows, layers, &gaps);
        SPECIALIZE(PFB_MAX, fold_across_with, into, stride, *rows, layers, &gaps);
        SPECIALIZE(COUNT_GAPS, fold_across_with, into, stride, *rows, layers, &gaps);
        SPECIALIZE(PFB_LAST, fold_across_with, into, stride, *rows, layers, &gaps);
    default:
        fold_across_with(PFB_SUM, into, stride, *rows, layers, &gaps);
    }
    return lane_sum(gaps) != 0;
}

INLINE double fold_lanes(pfb_reduction op, const vector *vectors, size_t count)
{
    double lanes[ROW_LANES];
    memcpy(lanes, vectors, count * sizeof(double));
#pragma GCC unroll 3
    for (size_t half = count / 2; half > 0; half /= 2)
#pragma GCC unroll 4
        for (size_t i = 0; i < half; i++)
            lanes[i] = fold_pair(op, lanes[i], lanes[i + half]);
    return isnan(lanes[0]) ? NAN : lanes[0];
}

INLINE void fold_lone_cells(pfb_reduction op, double *results, struct cell_rows rows, bits *gaps)
{
    for (size_t i = 0; i < rows.count; i += WIDTH) {
        const vector folded =
            fold_in(op, all(identity_of(op)), load(rows.cells, i), before(i, rows.count), gaps);
        put(results + i, settled((struct loaded){folded, NO_LANE}));
    }
}

INLINE void fold_along_with(pfb_reduction op, double *lanes, struct cell_rows rows, bits *gaps)
{
    if (rows.length == 1) {
        fold_lone_cells(op, lanes, rows, gaps);
        return;
    }
    /* A piece is read from the multiple of ROW_LANES before it, in groups of that many cells. */
    const size_t phase = rows.first % ROW_LANES, end = phase + rows.width;
    const size_t last = (end - 1) / ROW_LANES * ROW_LANES;
    bits head[ROW_VECTORS], tail[ROW_VECTORS];
    for (size_t v = 0; v < ROW_VECTORS; v++) {
        head[v] = ~before(v * WIDTH, phase) & before(v * WIDTH, end);
        tail[v] = last > 0 ? before(last + v * WIDTH, end) : NO_LANE;
    }
    struct cells cells = rows.cells;
    cells.values -= phase;
    for (size_t row = 0; row < rows.count; row++, cells.values += rows.width) {
        double *carried = lanes + row * ROW_LANES;
        vector kept[ROW_VECTORS];
#pragma GCC unroll 4
        for (size_t v = 0; v < ROW_VECTORS; v++) {
            kept[v] = rows.first == 0 ? all(identity_of(op)) : get(carried + v * WIDTH);
            kept[v] = fold_in(op, kept[v], load(cells, v * WIDTH), head[v], gaps);
        }
        for (size_t i = ROW_LANES; i < last; i += ROW_LANES) {
#pragma GCC unroll 4
            for (size_t v = 0; v < ROW_VECTORS; v++)
                kept[v] = fold_in(op, kept[v], load(cells, i + v * WIDTH), ~NO_LANE, gaps);
        }
#pragma GCC unroll 4
        for (size_t v = 0; v < ROW_VECTORS; v++)
            kept[v] = fold_in(op, kept[v], load(cells, last + v * WIDTH), tail[v], gaps);
        if (rows.first + rows.width == rows.length)
            lanes[row] = fold_lanes(op, kept, ROW_LANES);
        else
            memcpy(carried, kept, sizeof kept);
    }
}

static bool fold_along(pfb_reduction op, double *lanes, const struct cell_rows *rows)
{
    bits gaps = NO_LANE;
    switch (op) {
        SPECIALIZE(PFB_MIN, fold_along_with, lanes, *rows, &gaps);
        SPECIALIZE(PFB_MAX, fold_along_with, lanes, *rows, &gaps);
    default:
        fold_along_with(PFB_SUM, lanes, *rows, &gaps);
    }
    return lane_sum(gaps) != 0;
}

struct lane_extremes {
    vector low, high;
    bits gaps, nans;
};

INLINE void widen(struct lane_extremes *bounds, struct loaded cell, bits inside)
{
    const bits present = inside & ~cell.gaps;
    bounds->low = choose(present & (cell.values < bounds->low), cell.values, bounds->low);
    bounds->high = choose(present & (cell.values > bounds->high), cell.values, bounds->high);
    bounds->gaps -= inside & cell.gaps;
    bounds->nans |= present & is_nan(cell.values);
}

static struct extremes extremes(struct cells cells, size_t count)
{
    /* Two sets, since each comparison waits for the one before. */
    struct lane_extremes even = {all(INFINITY), all(-INFINITY), NO_LANE, NO_LANE}, odd = even;
    size_t i = 0;
    for (; i + WIDTH + WIDTH <= count; i += WIDTH + WIDTH) {
        widen(&even, load(cells, i), ~NO_LANE);
        widen(&odd, load(cells, i + WIDTH), ~NO_LANE);
    }
    for (; i < count; i += WIDTH)
        widen(&even, load(cells, i), before(i, count));
    const bits nans = even.nans | odd.nans;
    const vector low = choose(nans, all(NAN), fold(PFB_MIN, even.low, odd.low, NO_LANE));
    const vector high = choose(nans, all(NAN), fold(PFB_MAX, even.high, odd.high, NO_LANE));
    return (struct extremes){fold_lanes(PFB_MIN, &low, WIDTH), fold_lanes(PFB_MAX, &high, WIDTH),
                             (uint64_t)lane_sum(even.gaps + odd.gaps)};
}

static uint64_t count_gaps(struct cells cells, size_t count)
{
    bits gaps = NO_LANE;
    for (size_t i = 0; i < count; i += WIDTH)
        gaps -= load(cells, i).gaps & before(i, count);
    return (uint64_t)lane_sum(gaps);
}

/* The build names each set. */
const struct kernels KERNELS = {
    decode, encode, combine, storage, rise, fold_across, fold_along, extremes, count_gaps,
};
