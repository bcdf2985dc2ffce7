/* Numbers with a double's digits and an exponent that does not overflow, for exp(x)/(1+exp(x))^2
 * at x = 1e6. Within the range of doubles, the results are those of doubles. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* digits * 2^exponent. Invariant: the exponent is 0 exactly if the number is a normal double, 0,
 * infinite or NaN. Otherwise 0.5 <= |digits| < 1. */
struct scaled {
    double digits, exponent;
};

/* The general cases of the inline functions below. */
struct scaled scaled_make(double digits, double exponent);
struct scaled scaled_add_far(struct scaled a, struct scaled b);
struct scaled scaled_multiply_far(struct scaled a, struct scaled b);
struct scaled scaled_divide_far(struct scaled a, struct scaled b);

struct scaled scaled_exp(struct scaled a);
struct scaled scaled_log(struct scaled a);
struct scaled scaled_pow(struct scaled base, double power);

static inline struct scaled scaled(double value)
{
    return fpclassify(value) == FP_SUBNORMAL ? scaled_make(value, 0) : (struct scaled){value, 0};
}

/* Overflows to infinity, and underflows to 0. */
static inline double unscaled(struct scaled a)
{
    return a.exponent == 0 ? a.digits : ldexp(a.digits, (int)fmax(fmin(a.exponent, 4096), -4096));
}

static inline struct scaled scaled_negate(struct scaled a)
{
    return (struct scaled){-a.digits, a.exponent};
}

static inline struct scaled scaled_abs(struct scaled a)
{
    return (struct scaled){fabs(a.digits), a.exponent};
}

static inline bool are_doubles(struct scaled a, struct scaled b)
{
    return a.exponent == 0 && b.exponent == 0;
}

static inline struct scaled scaled_add(struct scaled a, struct scaled b)
{
    const double sum = a.digits + b.digits;
    return are_doubles(a, b) && (isnormal(sum) || sum == 0) ? (struct scaled){sum, 0}
                                                            : scaled_add_far(a, b);
}

static inline struct scaled scaled_subtract(struct scaled a, struct scaled b)
{
    return scaled_add(a, scaled_negate(b));
}

static inline struct scaled scaled_multiply(struct scaled a, struct scaled b)
{
    const double product = a.digits * b.digits;
    return are_doubles(a, b) && isnormal(product) ? (struct scaled){product, 0}
                                                  : scaled_multiply_far(a, b);
}

static inline struct scaled scaled_divide(struct scaled a, struct scaled b)
{
    const double quotient = a.digits / b.digits;
    return are_doubles(a, b) && isnormal(quotient) ? (struct scaled){quotient, 0}
                                                   : scaled_divide_far(a, b);
}

static inline bool scaled_less(struct scaled a, struct scaled b)
{
    return a.exponent == b.exponent ? a.digits < b.digits : scaled_subtract(a, b).digits < 0;
}

static inline bool scaled_equal(struct scaled a, struct scaled b)
{
    return a.digits == b.digits && a.exponent == b.exponent;
}

static inline struct scaled scaled_min(struct scaled a, struct scaled b)
{
    return scaled_less(b, a) ? b : a;
}

static inline struct scaled scaled_max(struct scaled a, struct scaled b)
{
    return scaled_less(a, b) ? b : a;
}
