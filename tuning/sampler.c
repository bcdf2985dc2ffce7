#include "tuning/sampler.h"

#include <math.h>
#include <string.h>

enum {
    PASSES = 3,
    MOST_CALLS_IN_SAMPLE = 64,
    LEAST_PRODUCTION = 16,
    LEAST_OUTLIERS = 3,
    MOST_OUTLIERS = 1024,
    /* One failure may be the fault of its input. */
    LEAST_FAILURES = 2,
    MOST_FAILURES = 12,
};

static const double OVERHEAD = 0.02;
static const double CLEAR_LOSS = 1.5, CLEAR_WIN = 0.97, CHANGE = 1.4;

/* In seconds. A sample of short calls adds up several, and few of them are timed in production. */
static const double SHORTEST_SAMPLE = 5e-6, WATCH_INTERVAL = 20e-6;
static const double TIMING_COST = 100e-9, SHORTEST_CALL = 2e-9;

static variant_set take_candidates(struct sampler *sampler)
{
    variant_set entrants = sampler->allowed;
    for (unsigned variant = 0; variant < CLAIM_MAX_VARIANTS; variant++)
        if (sampler->rounds_out[variant] > 0) {
            sampler->rounds_out[variant]--;
            entrants &= ~(1U << variant);
        }
    if (entrants != 0)
        return entrants;
    /* If all fail, it is the inputs that are at fault. */
    memset(sampler->rounds_out, 0, sizeof sampler->rounds_out);
    memset(sampler->failures, 0, sizeof sampler->failures);
    return sampler->allowed;
}

static void begin_round(struct sampler *sampler)
{
    sampler->candidates = sampler->waiting = take_candidates(sampler);
    sampler->passes = sampler->outliers = 0;
    sampler->sample = sampler->round = (struct timing_sum){0};
    for (unsigned variant = 0; variant < CLAIM_MAX_VARIANTS; variant++)
        sampler->cost[variant] = INFINITY;
}

void sampler_init(struct sampler *sampler, variant_set allowed, unsigned every)
{
    *sampler = (struct sampler){.allowed = allowed,
                                .every = every,
                                .best = first_variant(allowed),
                                .outlier_limit = LEAST_OUTLIERS};
    begin_round(sampler);
}

static unsigned take_untimed(struct sampler *sampler)
{
    const uint64_t calls =
        sampler->calls_left < sampler->stride ? sampler->calls_left : sampler->stride;
    sampler->calls_left -= calls;
    return (unsigned)calls - 1;
}

/* Production lasts until what the round lost is a small part of the whole. */
static void begin_production(struct sampler *sampler, unsigned winner)
{
    if (winner != sampler->best)
        sampler->outlier_limit = LEAST_OUTLIERS;
    sampler->best = winner;
    sampler->rounds++;

    const struct timing_sum *round = &sampler->round;
    const double ideal = round->work * sampler->cost[winner];
    const double lost = round->seconds - ideal + round->calls * TIMING_COST;
    const double call = fmax(ideal / round->calls - TIMING_COST, SHORTEST_CALL);
    const double calls = fmin(fmax(lost / OVERHEAD / call, LEAST_PRODUCTION), 0x1p40);
    sampler->calls_left = sampler->every != 0 ? sampler->every : (uint64_t)calls;
    sampler->stride = 1 + (unsigned)fmin(WATCH_INTERVAL / call, MOST_UNTIMED);
}

static unsigned leader_of(const struct sampler *sampler)
{
    unsigned leader = sampler->best;
    for (variant_set rest = sampler->candidates; rest != 0; rest &= rest - 1)
        if (sampler->cost[first_variant(rest)] < sampler->cost[leader])
            leader = first_variant(rest);
    const bool is_clear = sampler->cost[leader] < CLEAR_WIN * sampler->cost[sampler->best];
    return is_clear ? leader : sampler->best;
}

/* One pass never replaces the best variant. The very first pass, on cold caches, drops none. */
static void end_pass(struct sampler *sampler)
{
    const unsigned leader = leader_of(sampler);
    const bool is_first = ++sampler->passes == 1;
    for (variant_set rest = sampler->candidates; rest != 0; rest &= rest - 1) {
        const unsigned variant = first_variant(rest);
        const bool is_spared = is_first && (sampler->rounds == 0 || variant == sampler->best);
        if (!is_spared && sampler->cost[variant] > CLEAR_LOSS * sampler->cost[leader])
            sampler->candidates &= ~(1U << variant);
    }
    if (sampler->passes == PASSES || sampler->candidates == 1U << leader)
        begin_production(sampler, leader);
    else
        sampler->waiting = sampler->candidates;
}

static void end_turn(struct sampler *sampler)
{
    sampler->sample = (struct timing_sum){0};
    sampler->waiting &= sampler->waiting - 1;
    if (sampler->waiting == 0)
        end_pass(sampler);
}

static void add_call(struct timing_sum *tally, double seconds, double work)
{
    *tally = (struct timing_sum){tally->seconds + seconds, tally->work + work, tally->calls + 1};
}

static void sample(struct sampler *sampler, unsigned variant, double seconds, double work)
{
    struct timing_sum *sample = &sampler->sample;
    add_call(sample, seconds, work);
    add_call(&sampler->round, seconds, work);
    if (sample->seconds < SHORTEST_SAMPLE && sample->calls < MOST_CALLS_IN_SAMPLE)
        return;
    sampler->cost[variant] = fmin(sampler->cost[variant], sample->seconds / sample->work);
    end_turn(sampler);
}

/* Each run of outliers doubles the number that it takes to sample again, until sampling leads to
 * another choice. So calls of uneven length do not keep a site sampling. */
static bool cost_has_changed(struct sampler *sampler, double seconds, double work)
{
    const double expected = sampler->cost[sampler->best] * work;
    const bool is_outlier =
        seconds > CHANGE * expected + TIMING_COST || expected > CHANGE * seconds + TIMING_COST;
    sampler->outliers = is_outlier ? sampler->outliers + 1 : 0;
    if (sampler->every != 0 || sampler->outliers < sampler->outlier_limit)
        return false;
    if (sampler->outlier_limit < MOST_OUTLIERS)
        sampler->outlier_limit *= 2;
    return true;
}

unsigned sampler_record(struct sampler *sampler, unsigned variant, double seconds, double work)
{
    if (variant != sampler_next(sampler))
        return 0;
    sampler->rounds_out[variant] = sampler->failures[variant] = 0;
    if (sampler->waiting != 0)
        sample(sampler, variant, seconds, work);
    else if (sampler->calls_left == 0 || cost_has_changed(sampler, seconds, work))
        begin_round(sampler);
    return sampler->waiting != 0 ? 0 : take_untimed(sampler);
}

void sampler_record_failure(struct sampler *sampler, unsigned variant)
{
    if (variant != sampler_next(sampler))
        return;
    if (sampler->failures[variant] < MOST_FAILURES)
        sampler->failures[variant]++;
    if (sampler->failures[variant] < LEAST_FAILURES)
        return;
    sampler->rounds_out[variant] = 1U << 2 * sampler->failures[variant];
    sampler->candidates &= ~(1U << variant);
    if (sampler->waiting == 0 || sampler->candidates == 0) {
        begin_round(sampler);
        return;
    }
    sampler->cost[variant] = INFINITY;
    end_turn(sampler);
}
