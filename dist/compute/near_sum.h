/* Sums that are almost exact, in one pass, with a bound that can prove them good enough. */
#pragma once

#include <claims/part.h>

/* Add `count` values, each times its factor unless those are NULL. Returns a bound on how far the
 * total is then from what claim_total_add() would have made of the same terms. */
double near_sum_add(claim_total *total, const double *values, const double *factors, size_t count);

/* The same with no error. */
void exact_sum_add(claim_total *total, const double *values, const double *factors, size_t count);

/* Do all numbers within `bound` of the total round to the same double? */
bool near_sum_is_certain(const claim_total *total, double bound);
