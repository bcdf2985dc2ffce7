/* The ends of a range, where the integrand may be singular or the range infinite.
 *
 * An end is approached in pieces that halve, or towards infinity double, until the rest is smooth
 * or negligible, or doubles run out. Beside a power or a logarithm the pieces are sums of geometric
 * series, so what lies beyond the last one can be extrapolated. */
#pragma once

#include "kronrod.h"

#include <stddef.h>

/* More than doubles have exponents. */
enum { MOST_PIECES = 2100 };

struct end_approach {
    /* From the start towards the end. They may need splitting. */
    struct interval pieces[MOST_PIECES];
    size_t count;
    double rest;       /* the integral beyond them */
    double rest_error; /* infinite if the pieces do not shrink */
    size_t rules;      /* how often the rule was applied */
};

/* Cover the range between `end` and `end + reach`; `reach` is plus or minus a power of two. */
void approach_to_point(struct end_approach *approach, struct integrand f, double end, double reach,
                       double tolerance);

/* Cover the range from `start`, which is not 0, to the infinity of the same sign. */
void approach_to_infinity(struct end_approach *approach, struct integrand f, double start);
