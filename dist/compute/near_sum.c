/* Each lane's sum starts at an anchor, 1.5 * 2^e, that is far above the terms. While it stays in
 * that binade, the rounding error of each addition is exactly term - (new - old), and at most
 * 2^(e-53). A second sum collects these errors. Only that one rounds: after k terms by at most
 * k * 2^(e-106). So a block of 16 lanes of 512 terms is off by less than 2^(e-84). */
#include "dist/compute/near_sum.h"

#include "base/wide.h"

#include <math.h>
#include <string.h>

enum { LANES = 4, CHAINS = 4, STEP = LANES * CHAINS, BLOCK = 512 * STEP };
enum { SAMPLED = 2 * STEP, SHORT_BLOCK = 8 * STEP };

typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));
typedef uint64_t lane_bits __attribute__((vector_size(LANES * sizeof(double))));

struct sum_terms {
    const double *values, *factors;
    size_t count;
};

static inline double term_at(const struct sum_terms *terms, size_t i)
{
    return terms->factors != NULL ? terms->values[i] * terms->factors[i] : terms->values[i];
}

/* `count` is a multiple of STEP. False if a sum has left the anchor's binade. */
static inline __attribute__((always_inline)) bool
sum_lanes(const double *values, const double *factors, size_t count, double anchor, double *out)
{
    const lanes start = {anchor, anchor, anchor, anchor};
    lanes sums[CHAINS] = {start, start, start, start}, errors[CHAINS] = {0};
    lane_bits changed = {0};
    for (size_t i = 0; i < count; i += STEP) {
#pragma GCC unroll 4
        for (size_t chain = 0; chain < CHAINS; chain++) {
            lanes term, factor;
            memcpy(&term, &values[i + chain * LANES], sizeof term);
            if (factors != NULL) {
                memcpy(&factor, &factors[i + chain * LANES], sizeof factor);
                term *= factor;
            }
            const lanes sum = sums[chain] + term;
            errors[chain] += term - (sum - sums[chain]);
            sums[chain] = sum;
            changed |= (lane_bits)sum ^ (lane_bits)start;
        }
    }
#pragma GCC unroll 4
    for (size_t chain = 0; chain < CHAINS; chain++) {
        const lanes sum = sums[chain] - start, error = errors[chain];
        memcpy(&out[chain * LANES], &sum, sizeof sum);
        memcpy(&out[STEP + chain * LANES], &error, sizeof error);
    }
    return (changed[0] | changed[1] | changed[2] | changed[3]) >> 52 == 0;
}

static inline __attribute__((always_inline)) bool sum_block(const struct sum_terms *block,
                                                            double anchor, double *out)
{
    return block->factors != NULL
               ? sum_lanes(block->values, block->factors, block->count, anchor, out)
               : sum_lanes(block->values, NULL, block->count, anchor, out);
}

WIDE static bool sum_block_wide(const struct sum_terms *block, double anchor, double *out)
{
    return sum_block(block, anchor, out);
}

static double magnitude_of(const struct sum_terms *terms, size_t count)
{
    double magnitude = 0;
    for (size_t i = 0; i < count; i++)
        magnitude += fabs(term_at(terms, i));
    return magnitude;
}

/* For sums that stay below `reach`. The limits keep the anchor and its bound normal numbers. */
static bool try_anchor(claim_total *total, const struct sum_terms *block, double reach,
                       double *bound)
{
    if (!(reach > 0x1p-900 && reach < 0x1p1000))
        return false;
    const double anchor = ldexp(1.5, ilogb(reach) + 3);
    double sums[2 * STEP];
    if (!(HAS_WIDE ? sum_block_wide(block, anchor, sums) : sum_block(block, anchor, sums)))
        return false;
    claim_total_add(total, sums, sizeof sums / sizeof *sums);
    *bound += anchor * 0x1p-84;
    return true;
}

static void add_exactly(claim_total *total, const struct sum_terms *terms, size_t first)
{
    double batch[BLOCK / STEP];
    while (first < terms->count) {
        size_t filled = 0;
        while (filled < sizeof batch / sizeof *batch && first < terms->count)
            batch[filled++] = term_at(terms, first++);
        claim_total_add(total, batch, filled);
    }
}

void exact_sum_add(claim_total *total, const double *values, const double *factors, size_t count)
{
    add_exactly(total, &(struct sum_terms){values, factors, count}, 0);
}

/* A block's anchor is guessed from its first terms, and measured if that guess fails. */
double near_sum_add(claim_total *total, const double *values, const double *factors, size_t count)
{
    double bound = 0;
    size_t done = 0;
    while (count - done >= SHORT_BLOCK) {
        const size_t left = count - done;
        const struct sum_terms block = {values + done, factors != NULL ? factors + done : NULL,
                                        left < BLOCK ? left - left % STEP : BLOCK};
        if (!try_anchor(total, &block, 256 * magnitude_of(&block, SAMPLED), &bound) &&
            !try_anchor(total, &block, magnitude_of(&block, block.count), &bound))
            add_exactly(total, &block, 0);
        done += block.count;
    }
    add_exactly(total, &(struct sum_terms){values, factors, count}, done);
    return bound;
}

bool near_sum_is_certain(const claim_total *total, double bound)
{
    if (bound == 0)
        return true;
    claim_total low = *total, high = *total;
    claim_total_add(&low, &(double){-bound}, 1);
    claim_total_add(&high, &bound, 1);
    return claim_total_value(&low) == claim_total_value(&high);
}
