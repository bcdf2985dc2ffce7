#include "dist/compute/update_batch.h"

#include "base/element.h"

#include <claims/ragged.h>
#include <complex.h>
#include <string.h>

/* Elements are asked for so many entries ahead, in parts too large for a core's own caches. */
enum { AHEAD = 96, MOST_CACHED_BYTES = 4 << 20 };

/* Applies entries with narrow offsets, and looks ahead for the first `looking` of them. Each type
 * and operation has one, since a call for each element would cost several times its update. */
typedef void entry_loop(char *origin, const char *entries, size_t looking, size_t count);

static inline char *element_of(char *origin, const char *entries, size_t k, size_t size)
{
    uint32_t offset;
    memcpy(&offset, entries + k * (NARROW + size), NARROW);
    return origin + offset * size;
}

/* The element `a` becomes an expression of it and the entry's value `b`. */
#define ENTRY_LOOP(name, type, expression)                                                         \
    static inline void name##_one(char *origin, const char *entries, size_t k)                     \
    {                                                                                              \
        type a, b;                                                                                 \
        char *element = element_of(origin, entries, k, sizeof a);                                  \
        memcpy(&a, element, sizeof a);                                                             \
        memcpy(&b, entries + k * (NARROW + sizeof b) + NARROW, sizeof b);                          \
        a = (expression);                                                                          \
        memcpy(element, &a, sizeof a);                                                             \
    }                                                                                              \
    static void name(char *origin, const char *entries, size_t looking, size_t count)              \
    {                                                                                              \
        for (size_t k = 0; k < looking; k++) {                                                     \
            __builtin_prefetch(element_of(origin, entries, k + AHEAD, sizeof(type)), 1);           \
            name##_one(origin, entries, k);                                                        \
        }                                                                                          \
        for (size_t k = looking; k < count; k++)                                                   \
            name##_one(origin, entries, k);                                                        \
    }

/* With NaN and signed sums as in base/element.c. */
#define EXTREME_LOOPS(name, type)                                                                  \
    ENTRY_LOOP(min_##name, type, ((b < a) | (b != b)) ? b : a)                                     \
    ENTRY_LOOP(max_##name, type, ((b > a) | (b != b)) ? b : a)

#define INTEGER_LOOPS(bits)                                                                        \
    ENTRY_LOOP(store_##bits, uint##bits##_t, b)                                                    \
    ENTRY_LOOP(sum_##bits, uint##bits##_t, (uint##bits##_t)(a + b))                                \
    EXTREME_LOOPS(u##bits, uint##bits##_t)                                                         \
    EXTREME_LOOPS(i##bits, int##bits##_t)

struct two_words {
    uint64_t words[2];
};

INTEGER_LOOPS(8)
INTEGER_LOOPS(16)
INTEGER_LOOPS(32)
INTEGER_LOOPS(64)
ENTRY_LOOP(store_128, struct two_words, b)
ENTRY_LOOP(sum_f32, float, a + b)
ENTRY_LOOP(sum_f64, double, a + b)
ENTRY_LOOP(sum_c64, float complex, a + b)
ENTRY_LOOP(sum_c128, double complex, a + b)
EXTREME_LOOPS(f32, float)
EXTREME_LOOPS(f64, double)

/* NULL if the batch needs the general loop. */
static entry_loop *loop_for(claim_type type, const struct batch *batch)
{
    static entry_loop *const stores[] = {
        [1] = store_8, [2] = store_16, [4] = store_32, [8] = store_64, [16] = store_128};
    static const struct {
        entry_loop *sum, *min, *max;
    } numbers[CLAIM_RECORD] = {
        [CLAIM_F64] = {sum_f64, min_f64, max_f64}, [CLAIM_F32] = {sum_f32, min_f32, max_f32},
        [CLAIM_I8] = {sum_8, min_i8, max_i8},      [CLAIM_I16] = {sum_16, min_i16, max_i16},
        [CLAIM_I32] = {sum_32, min_i32, max_i32},  [CLAIM_I64] = {sum_64, min_i64, max_i64},
        [CLAIM_U8] = {sum_8, min_u8, max_u8},      [CLAIM_U16] = {sum_16, min_u16, max_u16},
        [CLAIM_U32] = {sum_32, min_u32, max_u32},  [CLAIM_U64] = {sum_64, min_u64, max_u64},
        [CLAIM_C64] = {sum_c64, NULL, NULL},       [CLAIM_C128] = {sum_c128, NULL, NULL},
    };
    const size_t size = batch->format.value_size;
    const claim_op op = batch->update.op;
    if (batch->format.offset_size != NARROW)
        return NULL;
    if (batch->update.kind == STORE)
        return size < sizeof stores / sizeof *stores ? stores[size] : NULL;
    return op == CLAIM_SUM   ? numbers[type].sum
           : op == CLAIM_MIN ? numbers[type].min
                             : numbers[type].max;
}

static inline size_t offset_of(const char *entry, struct entry_format format)
{
    uint32_t narrow = 0;
    size_t wide = 0;
    if (format.offset_size == sizeof narrow)
        memcpy(&narrow, entry, sizeof narrow);
    else
        memcpy(&wide, entry, sizeof wide);
    return narrow + wide;
}

/* Finding a row, and then its items, would otherwise wait for memory twice for each entry. */
static claim_status append_entries(claim_row *rows, const struct batch *batch)
{
    enum { ROWS_AHEAD = 8 };
    const struct entry_format format = batch->format;
    const size_t step = entry_size(format);
    const char *entry = batch->entries;
    claim_status status = CLAIM_OK;
    for (size_t left = batch->count; left > 0 && status == CLAIM_OK; left--, entry += step) {
        if (left > (size_t)2 * ROWS_AHEAD) {
            __builtin_prefetch(&rows[offset_of(entry + step * 2 * ROWS_AHEAD, format)]);
            __builtin_prefetch(rows[offset_of(entry + step * ROWS_AHEAD, format)].items);
        }
        status = claim_row_append(&rows[offset_of(entry, format)], entry + format.offset_size, 1);
    }
    return status;
}

claim_status batch_apply(const struct array *array, unsigned part_index, const struct batch *batch)
{
    char *origin = array->now.parts[part_index].storage.origin;
    if (batch->update.kind == APPEND)
        return append_entries((claim_row *)origin, batch);
    entry_loop *loop = loop_for(array->facts.type, batch);
    if (loop != NULL) {
        const size_t bytes = array->now.parts[part_index].block.stored * batch->format.value_size;
        const bool looks = bytes > MOST_CACHED_BYTES && batch->count > AHEAD;
        loop(origin, batch->entries, looks ? batch->count - AHEAD : 0, batch->count);
        return CLAIM_OK;
    }
    const struct entry_format format = batch->format;
    element_combiner *combine = batch->update.kind == COMBINE
                                    ? element_combiner_for(array->facts.type, batch->update.op)
                                    : NULL;
    for (size_t k = 0; k < batch->count; k++) {
        const char *entry = batch->entries + k * entry_size(format);
        const char *value = entry + format.offset_size;
        void *element = origin + offset_of(entry, format) * format.value_size;
        double aligned[2]; /* for the largest number */
        if (combine != NULL)
            combine(element, memcpy(aligned, value, format.value_size), 1);
        else
            memcpy(element, value, format.value_size);
    }
    return CLAIM_OK;
}
