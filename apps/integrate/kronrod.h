/* The 61-point Gauss-Kronrod rule on one interval, with an estimate of its error. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The rule's points, and the two edges. */
enum { KRONROD_EVALUATIONS = 63 };

/* A value that was computed in doubles, and may have lost digits. */
struct probe {
    double x, y;
    double typical;    /* the size of the values around it */
    double negligible; /* a smaller value need not have all its digits */
};

struct integrand {
    double (*at)(double x, void *context);
    /* Slower, but nothing overflows or underflows on the way to the value. */
    double (*scaled_at)(double x, void *context);
    /* A bound on the integral over [low, high] of what a rule of that width may miss. */
    double (*hidden)(double low, double high, double width, void *context);
    void *context;
    /* The bits that it needs there, or 0 if those of a double do. */
    unsigned (*bits_needed)(struct probe probe, void *context);
    /* Far slower, with so many bits. */
    void (*precise_at)(unsigned bits, const double *x, double *y, size_t count, void *context);
    /* As slow: the limit at x from the side of the double next to it. */
    double (*limit_at)(double x, double neighbour, void *context);
};

struct interval {
    double low, high;
    double value;     /* NaN if the integrand is not finite at several points */
    double magnitude; /* the integral of |f| */
    double error;     /* what splitting can remove; 0 once only rounding is left */
    double hidden;    /* what may lie between the points; splitting removes that too */
    double noise;     /* from rounding x, so independent between intervals */
    /* How it is best split: into equal parts, or if there are 0, around the focus. */
    float focus; /* from 0 at `low` to 1 at `high` */
    unsigned char parts;
    bool has_nan;
    bool cancels; /* it needs more digits than doubles have */
};

/* The time that the rule takes on an interval, as a number of plain evaluations. */
static inline size_t kronrod_cost(const struct interval *interval)
{
    return (size_t)KRONROD_EVALUATIONS * (interval->cancels ? 200 : 1);
}

/* `is_doubtful` is false inside an interval that hides nothing and does not cancel. */
struct interval kronrod(struct integrand f, double low, double high, bool is_doubtful);

/* The same on [origin + low, origin + high], making up for the rounding of those sums. An integral
 * that is `negligible` need not have all its digits. */
struct interval kronrod_beside(struct integrand f, double origin, double low, double high,
                               double negligible);

/* A point of the interval at which the rule found no finite value. */
double kronrod_bad_point(struct integrand f, const struct interval *interval);
