/* Adaptive quadrature in rounds. Each round splits every interval that has more than its share of
 * the error. Cores only apply the rule; one activity decides and adds up, in a fixed order, so the
 * result does not depend on them. */
#pragma once

#include "formula.h"

#include <stdint.h>

#define DEFAULT_TOLERANCE 1e-9
#define DEFAULT_EVALUATIONS 300000000

struct integral_problem {
    struct formula *formula;
    double from, to; /* in either order; may be infinite */
    double tolerance;
    uint64_t max_evaluations;
    unsigned max_cores;
    bool background;
};

enum integral_outcome {
    REACHED,
    ROUNDING,   /* doubles are too coarse for the tolerance */
    TOO_COSTLY, /* the evaluations ran out */
    SINGULAR,   /* too much stays unknown near `where` */
    DIVERGENT,  /* nothing shows that the integral converges at `where` */
    NOT_FINITE, /* the integrand is not finite around `where` */
    TOO_LARGE,  /* the integral overflows */
    FAILED,     /* no cores or no memory; claim_error() says which */
};

struct integral_result {
    enum integral_outcome outcome;
    double value; /* NaN from DIVERGENT on */
    double error;
    double allowed_error;
    double where;
    uint64_t evaluations;
    unsigned most_cores, last_cores;
};

/* Runs in a claim of its own. */
struct integral_result integrate(const struct integral_problem *problem);
