/* Sums that are almost exact, in one pass, with a bound that can prove them good enough. */
#pragma once

#include <claims/part.h>

/* The exact sum is within about `bound` of `high + low`. All zeroes is the sum of nothing. */
struct near_sum {
    double high, low, bound;
};

/* Add `count` values, each times its factor unless those are NULL. */
void near_sum_add(struct near_sum *sum, const double *values, const double *factors, size_t count);
void near_sum_merge(struct near_sum *sum, const struct near_sum *other);

/* The double nearest to the exact sum. False if the bound leaves that open, or it is not finite. */
bool near_sum_round(const struct near_sum *sum, double *out);

/* For when it does. */
void exact_sum_add(claim_total *total, const double *values, const double *factors, size_t count);
