/* The constants and the functions of one argument that an expression may name. */
#pragma once

#include "scaled.h"

#include <mpfr.h>
#include <stddef.h>

enum function_shape {
    /* These are monotonic on each side of 0, and so are their slopes. */
    SHAPE_GENTLE,      /* no detail is much narrower than that of its argument */
    SHAPE_EXPONENTIAL, /* its slope is about its value */
    SHAPE_SATURATING,  /* a smooth step around 0 */
    SHAPE_LOGARITHM,
    SHAPE_ROOT,
    SHAPE_KINK,
    SHAPE_STEPS,
    /* These are not. */
    SHAPE_SINE,
    SHAPE_COSINE,
    SHAPE_BESSEL,
    SHAPE_GAMMA,
    SHAPE_LOG_GAMMA,
    SHAPE_QUOTIENT, /* the parser writes it out, so it needs no bounds of its own */
};

struct math_function {
    const char *name;
    double (*plain)(double);
    int (*precise)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t); /* NULL for a quotient */
    enum function_shape shape;
    /* For arguments or results beyond the range of doubles. Without it, the function is taken to be
     * linear below that range and constant above. */
    struct scaled (*far)(struct scaled);
    double (*slope)(double); /* its size, for the gentle and the saturating ones */
    double lowest, highest;  /* of its domain, unless both are 0 */
    /* Of a quotient; NULL is 1. */
    const char *numerator, *denominator;
};

struct math_constant {
    const char *name;
    double value;
};

/* Each ends with a NULL name. */
extern const struct math_function functions[];
extern const struct math_constant constants[];

bool constant_named(const char *name, size_t length, double *value);

/* NULL if there is none. */
const struct math_function *function_named(const char *name, size_t length);

struct scaled function_at(const struct math_function *function, struct scaled x);
