/* What an expression can hide between the points of the rule, by interval arithmetic.
 *
 * The range of the whole expression would say little, since a small peak fits inside the range of a
 * slope. So each term is judged by itself. One that changes slowly enough for the points to follow
 * is resolved, and left to the rule's own estimate. Any other may do anything within its range, and
 * that amount is carried up through the terms that use it. */
#pragma once

#include "terms.h"

/* A term over an interval of x. */
struct term_bounds {
    struct scaled low, high;
    struct scaled change; /* its steepest slope, times the width of the interval */
    struct scaled hidden; /* how far it may stray from a function that the points resolve */
    /* The largest `change / |value|` of its factors. Those that reach 0 are left out: they make a
     * pole, which the points notice from afar, or they cancel as in sin(x)/x. */
    double sharpness;
};

/* A bound on the integral over [low, high] of what points that span `width` may miss; 0 if every
 * term is resolved. `bounds` and `values` have room for each term. */
double bound_hidden(const struct term_list *terms, double low, double high, double width,
                    struct term_bounds *bounds, struct scaled *values);
