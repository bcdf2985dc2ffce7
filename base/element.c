#include "base/element.h"

#include "base/error.h"
#include "base/wide.h"

#include <complex.h>

/* A loop of a fixed length becomes vector code. */
enum { GROUP_BYTES = 128 };

#define COMBINER(name, type, expression)                                                           \
    static inline __attribute__((always_inline)) void name##_each(                                 \
        void *restrict left, const void *restrict right, size_t first, size_t count)               \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            const type a = ((const type *)left)[first + i];                                        \
            const type b = ((const type *)right)[first + i];                                       \
            ((type *)left)[first + i] = (type)(expression);                                        \
        }                                                                                          \
    }                                                                                              \
    static inline __attribute__((always_inline)) void name##_all(void *left, const void *right,    \
                                                                 size_t count)                     \
    {                                                                                              \
        size_t done = 0;                                                                           \
        for (; count - done >= GROUP_BYTES / sizeof(type); done += GROUP_BYTES / sizeof(type))     \
            name##_each(left, right, done, GROUP_BYTES / sizeof(type));                            \
        name##_each(left, right, done, count - done);                                              \
    }                                                                                              \
    WIDE static void name##_wide(void *left, const void *right, size_t count)                      \
    {                                                                                              \
        name##_all(left, right, count);                                                            \
    }                                                                                              \
    static void name(void *left, const void *right, size_t count)                                  \
    {                                                                                              \
        if (count >= GROUP_BYTES / sizeof(type) && HAS_WIDE)                                       \
            name##_wide(left, right, count);                                                       \
        else                                                                                       \
            name##_all(left, right, count);                                                        \
    }

/* Only a NaN differs from itself. */
#define EXTREMES(name, type)                                                                       \
    COMBINER(min_##name, type, ((b < a) | (b != b)) ? b : a)                                       \
    COMBINER(max_##name, type, ((b > a) | (b != b)) ? b : a)

#define NUMBER(name, type)                                                                         \
    COMBINER(sum_##name, type, a + b)                                                              \
    EXTREMES(name, type)

NUMBER(f64, double)
NUMBER(f32, float)
NUMBER(u8, uint8_t)
NUMBER(u16, uint16_t)
NUMBER(u32, uint32_t)
NUMBER(u64, uint64_t)
EXTREMES(i8, int8_t)
EXTREMES(i16, int16_t)
EXTREMES(i32, int32_t)
EXTREMES(i64, int64_t)
COMBINER(sum_c64, float complex, a + b)
COMBINER(sum_c128, double complex, a + b)

/* Signed sums are the unsigned ones, which wrap around. */
static const struct {
    size_t size;
    element_combiner *sum, *min, *max;
} types[CLAIM_RECORD] = {
    [CLAIM_F64] = {8, sum_f64, min_f64, max_f64}, [CLAIM_F32] = {4, sum_f32, min_f32, max_f32},
    [CLAIM_I8] = {1, sum_u8, min_i8, max_i8},     [CLAIM_I16] = {2, sum_u16, min_i16, max_i16},
    [CLAIM_I32] = {4, sum_u32, min_i32, max_i32}, [CLAIM_I64] = {8, sum_u64, min_i64, max_i64},
    [CLAIM_U8] = {1, sum_u8, min_u8, max_u8},     [CLAIM_U16] = {2, sum_u16, min_u16, max_u16},
    [CLAIM_U32] = {4, sum_u32, min_u32, max_u32}, [CLAIM_U64] = {8, sum_u64, min_u64, max_u64},
    [CLAIM_C64] = {8, sum_c64, NULL, NULL},       [CLAIM_C128] = {16, sum_c128, NULL, NULL},
};

size_t element_size(claim_type type)
{
    return (unsigned)type < CLAIM_RECORD ? types[type].size : 0;
}

element_combiner *element_combiner_for(claim_type type, claim_op op)
{
    if (element_size(type) == 0) {
        error_record("a reduction needs a numeric type, and %d is none", (int)type);
        return NULL;
    }
    if (op == CLAIM_SUM)
        return types[type].sum;
    if (op != CLAIM_MIN && op != CLAIM_MAX) {
        error_record("%d is not a claim_op", (int)op);
        return NULL;
    }
    if (types[type].min == NULL)
        error_record("complex numbers have no minimum or maximum");
    return op == CLAIM_MIN ? types[type].min : types[type].max;
}
