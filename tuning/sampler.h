/* Dynamic feedback for one situation of a call site: which variant runs next, and which calls are
 * timed. It reads no clock.
 *
 * A round of sampling makes a few passes over the variants, and drops clearly slower ones on the
 * way. A variant's cost is its least in the round, because disturbances only add time. One that
 * keeps failing is skipped for ever more rounds. */
#pragma once

#include <claims/select.h>

/* Bit v stands for variant v. */
typedef uint32_t variant_set;

enum { MOST_UNTIMED = 4095 };

struct sampler {
    variant_set allowed;
    unsigned every;
    unsigned best;
    unsigned rounds;                         /* that have ended */
    uint8_t failures[CLAIM_MAX_VARIANTS];    /* in a row */
    unsigned rounds_out[CLAIM_MAX_VARIANTS]; /* that it is still skipped for */

    /* Sampling, while any is waiting for its turn in this pass. */
    variant_set candidates, waiting;
    unsigned passes;
    double cost[CLAIM_MAX_VARIANTS]; /* seconds for a unit of work */
    struct timing_sum {
        double seconds, work;
        unsigned calls;
    } sample, round;

    /* Production. */
    uint64_t calls_left;
    unsigned stride; /* one call in so many is timed */
    unsigned outliers,
        outlier_limit; /* timed calls in a row with another cost, and how many it takes */
};

void sampler_init(struct sampler *sampler, variant_set allowed, unsigned every);

static inline unsigned first_variant(variant_set set)
{
    return (unsigned)__builtin_ctz(set);
}

/* The variant for the next timed call. */
static inline unsigned sampler_next(const struct sampler *sampler)
{
    return sampler->waiting != 0 ? first_variant(sampler->waiting) : sampler->best;
}

/* Returns how many calls now go to `best` untimed. A call that was overtaken by those nested in it
 * is left out. */
unsigned sampler_record(struct sampler *sampler, unsigned variant, double seconds, double work);

/* Instead of sampler_record(). The next call is timed. */
void sampler_record_failure(struct sampler *sampler, unsigned variant);
