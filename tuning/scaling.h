/* From costs measured at a few sizes to a curve for all.
 *
 * The law is cost(n) = a / n + b + c * n with a, b, c >= 0: work that is divided, work that is not,
 * and coordination. It is then bent to pass through the measurements, cliffs and all. */
#pragma once

#include <stddef.h>

struct scaling_point {
    unsigned cores;
    double cost; /* above 0 */
};

enum { SCALING_TERMS = 3 };

struct scaling {
    const struct scaling_point *points;
    size_t count;
    double factors[SCALING_TERMS];
};

/* Borrows at least one point, in rising order of cores. */
struct scaling scaling_fit(const struct scaling_point *points, size_t count);

double scaling_cost(const struct scaling *scaling, unsigned cores);

/* Writes the speed-up in percent on 1 to `most` cores. Returns the fewest that are fastest. */
unsigned scaling_curve(const struct scaling *scaling, unsigned most, unsigned *percent);
