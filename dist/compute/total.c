/* A total is a fixed-point number wide enough for any sum of doubles. Adding to it is slow, so a
 * batch of values is first condensed to a few doubles with the same exact sum, in vector code. */
#include "base/wide.h"

#include <claims/part.h>
#include <claims/team.h>
#include <math.h>
#include <string.h>

/* Word i holds a signed multiple of 2^(32 i - 1074). Its upper half is room for carries. */
enum { DIGIT_BITS = 32, DIGITS = 68, NANS = DIGITS, PLUS_INFINITIES, MINUS_INFINITIES, UNCARRIED };
enum { LOWEST_EXPONENT = -1074, MOST_UNCARRIED = 1 << 20, BATCH = 512, MOST_PASSES = 6 };

static const int64_t DIGIT_BASE = INT64_C(1) << DIGIT_BITS;

/* Afterwards all digits but the last are in [0, DIGIT_BASE). */
static void carry(int64_t *words)
{
    for (unsigned i = 0; i + 1 < DIGITS; i++) {
        const int64_t low = words[i] & (DIGIT_BASE - 1);
        words[i + 1] += (words[i] - low) / DIGIT_BASE;
        words[i] = low;
    }
    words[UNCARRIED] = 0;
}

static void add_one(int64_t *words, double value)
{
    if (!isfinite(value)) {
        words[isnan(value) ? NANS : value > 0 ? PLUS_INFINITIES : MINUS_INFINITIES]++;
        return;
    }
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const unsigned exponent = bits >> 52 & 0x7ff;
    const uint64_t mantissa = (bits & ((UINT64_C(1) << 52) - 1)) | (uint64_t)(exponent > 0) << 52;
    const unsigned position = exponent > 0 ? exponent - 1 : 0, shift = position % DIGIT_BITS;
    const uint64_t upper = mantissa >> (DIGIT_BITS - shift);
    const int64_t sign = bits >> 63 ? -1 : 1;
    int64_t *digits = &words[position / DIGIT_BITS];
    digits[0] += sign * (uint32_t)(mantissa << shift);
    digits[1] += sign * (uint32_t)upper;
    digits[2] += sign * (int64_t)(upper >> DIGIT_BITS);
    if (++words[UNCARRIED] >= MOST_UNCARRIED)
        carry(words);
}

enum { LANES = 4, CHAINS = 4, STEP = LANES * CHAINS };
typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));
typedef int64_t lane_bits __attribute__((vector_size(LANES * sizeof(double))));

struct leading_bits {
    double taken; /* the exact sum of what was taken from the values */
    double left;  /* about the sum of the magnitudes that are left */
};

/* Adding and subtracting `anchor` rounds a value to a multiple of the anchor's last place. Such
 * multiples add up with no error, and what the rounding left is exact too. With no `rests`, the
 * pass only measures. */
static inline __attribute__((always_inline)) struct leading_bits
take_leading_bits(const double *values, double *rests, size_t count, double anchor)
{
    lanes taken[CHAINS] = {0}, left[CHAINS] = {0};
    for (size_t i = 0; i < count; i += STEP)
#pragma GCC unroll 4
        for (size_t chain = 0; chain < CHAINS; chain++) {
            lanes rest;
            memcpy(&rest, &values[i + chain * LANES], sizeof rest);
            if (rests != NULL) {
                const lanes leading = (rest + anchor) - anchor;
                taken[chain] += leading;
                rest -= leading;
                memcpy(&rests[i + chain * LANES], &rest, sizeof rest);
            }
            left[chain] += (lanes)((lane_bits)rest & INT64_MAX);
        }
    const lanes all_taken = (taken[0] + taken[1]) + (taken[2] + taken[3]);
    const lanes all_left = (left[0] + left[1]) + (left[2] + left[3]);
    return (struct leading_bits){(all_taken[0] + all_taken[1]) + (all_taken[2] + all_taken[3]),
                                 (all_left[0] + all_left[1]) + (all_left[2] + all_left[3])};
}

/* `count` is a multiple of STEP, up to BATCH. Each pass takes about 42 bits of every value. */
static inline __attribute__((always_inline)) void add_batch(int64_t *words, const double *values,
                                                            size_t count)
{
    double rests[BATCH];
    double left = take_leading_bits(values, NULL, count, 0).left;
    for (unsigned passes = 0; passes < MOST_PASSES && left > 0 && left < 0x1p1000; passes++) {
        const double anchor = ldexp(1.5, ilogb(fmax(left, 0x1p-1022)) + 3);
        const struct leading_bits pass = take_leading_bits(values, rests, count, anchor);
        add_one(words, pass.taken);
        left = pass.left;
        values = rests;
    }
    for (size_t i = 0; left != 0 && i < count; i++)
        if (values[i] != 0)
            add_one(words, values[i]);
}

WIDE static void add_batch_wide(int64_t *words, const double *values, size_t count)
{
    add_batch(words, values, count);
}

static void add_batch_best(int64_t *words, const double *values, size_t count)
{
    if (HAS_WIDE)
        add_batch_wide(words, values, count);
    else
        add_batch(words, values, count);
}

void claim_total_add(claim_total *total, const double *values, size_t count)
{
    while (count >= STEP) {
        const size_t batch = count < BATCH ? count - count % STEP : BATCH;
        add_batch_best(total->opaque, values, batch);
        values += batch;
        count -= batch;
    }
    for (size_t i = 0; i < count; i++)
        add_one(total->opaque, values[i]);
}

void claim_total_merge(claim_total *total, const claim_total *other)
{
    for (unsigned i = 0; i < UNCARRIED; i++)
        total->opaque[i] += other->opaque[i];
    carry(total->opaque);
}

claim_status claim_total_all_reduce(claim_total *total)
{
    carry(total->opaque);
    const claim_status status = claim_all_reduce(total->opaque, UNCARRIED, CLAIM_I64, CLAIM_SUM);
    carry(total->opaque);
    return status;
}

/* The leading 64 bits, with any lower ones folded into the last, round like the whole number. */
static double round_magnitude(const int64_t *digits)
{
    int top = DIGITS - 1;
    while (top > 1 && digits[top] == 0)
        top--;
    uint64_t leading = (uint64_t)digits[top] << DIGIT_BITS | (uint64_t)digits[top - 1];
    int shift = 0;
    if (top > 1) {
        shift = __builtin_clzll(leading);
        const uint64_t next = (uint64_t)digits[top - 2] << shift;
        leading = leading << shift | next >> DIGIT_BITS | ((uint32_t)next != 0);
        for (int i = 0; i < top - 2; i++)
            leading |= digits[i] != 0;
    }
    return ldexp((double)leading, (top - 1) * DIGIT_BITS - shift + LOWEST_EXPONENT);
}

double claim_total_value(const claim_total *total)
{
    claim_total own = *total;
    int64_t *words = own.opaque;
    if (words[NANS] > 0 || (words[PLUS_INFINITIES] > 0 && words[MINUS_INFINITIES] > 0))
        return NAN;
    if (words[PLUS_INFINITIES] > 0 || words[MINUS_INFINITIES] > 0)
        return words[PLUS_INFINITIES] > 0 ? INFINITY : -INFINITY;
    carry(words);
    if (words[DIGITS - 1] >= 0)
        return round_magnitude(words);
    for (unsigned i = 0; i < DIGITS; i++)
        words[i] = -words[i];
    carry(words);
    return -round_magnitude(words);
}
