/* Each lane's sum starts at an anchor, 1.5 * 2^e, that is far above the terms. While it stays in
 * that binade, the rounding error of each addition is exactly term - (new - old), and at most
 * 2^(e-53). A second sum collects these errors. Only that one rounds: after k terms by at most
 * k * 2^(e-106). So a block of 16 lanes of 512 terms is off by less than 2^(e-84),
 * also after its lanes' errors have been added up. */
#include "dist/compute/near_sum.h"

#include "base/wide.h"

#include <math.h>
#include <string.h>

enum { LANES = 4, STEP = 16, BLOCK = 512 * STEP };
enum { SAMPLED = 2 * STEP };

struct sum_terms {
    const double *values, *factors;
    size_t count;
};

static inline double term_at(const struct sum_terms *terms, size_t i)
{
    return terms->factors != NULL ? terms->values[i] * terms->factors[i] : terms->values[i];
}

/* One function for each width of vector, with the same lanes and so the same result. `count` is a
 * multiple of STEP. False if a sum has left the anchor's binade. */
#define SUM_BLOCK(name, width)                                                                     \
    static inline __attribute__((always_inline)) bool name##_lanes(                                \
        const double *values, const double *factors, size_t count, double anchor, double *out)     \
    {                                                                                              \
        enum { CHAINS = STEP / (width) };                                                          \
        typedef double lanes __attribute__((vector_size((width) * sizeof(double))));               \
        typedef uint64_t lane_bits __attribute__((vector_size(sizeof(lanes))));                    \
        const lanes start = anchor - (lanes){0};                                                   \
        lanes sums[CHAINS], errors[CHAINS] = {0};                                                  \
        lane_bits changed = {0};                                                                   \
        UNROLLED for (size_t chain = 0; chain < CHAINS; chain++) sums[chain] = start;              \
        for (size_t i = 0; i < count; i += STEP) {                                                 \
            UNROLLED for (size_t chain = 0; chain < CHAINS; chain++)                               \
            {                                                                                      \
                lanes term, factor;                                                                \
                memcpy(&term, &values[i + chain * (width)], sizeof term);                          \
                if (factors != NULL) {                                                             \
                    memcpy(&factor, &factors[i + chain * (width)], sizeof factor);                 \
                    term *= factor;                                                                \
                }                                                                                  \
                const lanes sum = sums[chain] + term;                                              \
                errors[chain] += term - (sum - sums[chain]);                                       \
                sums[chain] = sum;                                                                 \
                changed |= (lane_bits)sum ^ (lane_bits)start;                                      \
            }                                                                                      \
        }                                                                                          \
        UNROLLED for (size_t chain = 0; chain < CHAINS; chain++)                                   \
        {                                                                                          \
            const lanes sum = sums[chain] - start, error = errors[chain];                          \
            memcpy(&out[chain * (width)], &sum, sizeof sum);                                       \
            memcpy(&out[STEP + chain * (width)], &error, sizeof error);                            \
        }                                                                                          \
        uint64_t any = 0;                                                                          \
        for (size_t lane = 0; lane < (width); lane++)                                              \
            any |= changed[lane];                                                                  \
        return any >> 52 == 0;                                                                     \
    }                                                                                              \
    static inline __attribute__((always_inline)) bool name(const struct sum_terms *block,          \
                                                           double anchor, double *out)             \
    {                                                                                              \
        return block->factors != NULL                                                              \
                   ? name##_lanes(block->values, block->factors, block->count, anchor, out)        \
                   : name##_lanes(block->values, NULL, block->count, anchor, out);                 \
    }

#define UNROLLED _Pragma("GCC unroll 8")

SUM_BLOCK(sum_by_twos, 2)
SUM_BLOCK(sum_by_fours, 4)
SUM_BLOCK(sum_by_eights, 8)

WIDE static bool sum_block_wide(const struct sum_terms *block, double anchor, double *out)
{
    return sum_by_fours(block, anchor, out);
}

WIDEST static bool sum_block_widest(const struct sum_terms *block, double anchor, double *out)
{
    return sum_by_eights(block, anchor, out);
}

static bool sum_block(const struct sum_terms *block, double anchor, double *out)
{
    if (HAS_WIDEST)
        return sum_block_widest(block, anchor, out);
    return HAS_WIDE ? sum_block_wide(block, anchor, out) : sum_by_twos(block, anchor, out);
}

/* `count` is a multiple of LANES. */
static double magnitude_of(const struct sum_terms *terms, size_t count)
{
    double sums[LANES] = {0};
    for (size_t i = 0; i < count; i += LANES)
#pragma GCC unroll 4
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += fabs(term_at(terms, i + lane));
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Knuth's two-sum. Returns exactly what the addition has lost, or NaN after an overflow. */
static inline double add_with_error(double *sum, double term)
{
    const double old = *sum, rounded = old + term, taken = rounded - old;
    *sum = rounded;
    return (old - (rounded - taken)) + (term - taken);
}

static inline void add_low(struct near_sum *sum, double term)
{
    sum->bound += fabs(add_with_error(&sum->low, term));
}

static inline void add_term(struct near_sum *sum, double term)
{
    add_low(sum, add_with_error(&sum->high, term));
}

/* For sums that stay below `reach`. The limits keep the anchor and its bound normal numbers. */
static bool try_anchor(struct near_sum *sum, const struct sum_terms *block, double reach)
{
    if (!(reach > 0x1p-900 && reach < 0x1p1000))
        return false;
    const double anchor = ldexp(1.5, ilogb(reach) + 3);
    double sums[2 * STEP], errors = 0;
    if (!sum_block(block, anchor, sums))
        return false;
    struct near_sum own = *sum;
    for (size_t lane = 0; lane < STEP; lane++) {
        add_term(&own, sums[lane]);
        errors += sums[STEP + lane];
    }
    add_low(&own, errors);
    own.bound += anchor * 0x1p-84;
    *sum = own;
    return true;
}

/* The anchor is guessed from the first terms, and measured if that guess fails. A block that no
 * anchor suits counts as error, which does no harm if it is tiny or zero. */
static void add_block(struct near_sum *sum, const struct sum_terms *block)
{
    if (try_anchor(sum, block, 1024 * magnitude_of(block, SAMPLED)))
        return;
    const double magnitude = magnitude_of(block, block->count);
    if (!try_anchor(sum, block, magnitude))
        sum->bound += magnitude;
}

void near_sum_add(struct near_sum *sum, const double *values, const double *factors, size_t count)
{
    size_t done = 0;
    while (count - done >= SAMPLED) {
        const size_t left = count - done;
        const struct sum_terms block = {values + done, factors != NULL ? factors + done : NULL,
                                        left < BLOCK ? left - left % STEP : BLOCK};
        add_block(sum, &block);
        done += block.count;
    }
    for (; done < count; done++)
        add_term(sum, term_at(&(struct sum_terms){values, factors, count}, done));
}

void near_sum_merge(struct near_sum *sum, const struct near_sum *other)
{
    add_term(sum, other->high);
    add_low(sum, other->low);
    sum->bound += other->bound;
}

/* The margin also covers the rounding of the bound, and of its sums with `low`. */
bool near_sum_round(const struct near_sum *sum, double *out)
{
    const double margin = sum->bound == 0 ? 0 : 2 * sum->bound + fabs(sum->low) * 0x1p-51;
    *out = sum->high + (sum->low + margin);
    return isfinite(*out) && *out == sum->high + (sum->low - margin);
}

void exact_sum_add(claim_total *total, const double *values, const double *factors, size_t count)
{
    const struct sum_terms terms = {values, factors, count};
    double batch[BLOCK / STEP];
    for (size_t done = 0; done < count;) {
        size_t filled = 0;
        while (filled < sizeof batch / sizeof *batch && done < count)
            batch[filled++] = term_at(&terms, done++);
        claim_total_add(total, batch, filled);
    }
}
