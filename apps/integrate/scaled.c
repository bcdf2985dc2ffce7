#include "scaled.h"

#include <float.h>

struct scaled scaled_make(double digits, double exponent)
{
    if (digits == 0 || !isfinite(digits))
        return (struct scaled){digits, 0};
    if (!isfinite(exponent))
        return (struct scaled){digits * exp2(exponent), 0};
    int shift;
    digits = frexp(digits, &shift);
    exponent += shift;
    if (exponent >= DBL_MIN_EXP && exponent <= DBL_MAX_EXP)
        return (struct scaled){ldexp(digits, (int)exponent), 0};
    return (struct scaled){digits, exponent};
}

/* The same number with digits near 1, even if it is a double. */
static struct scaled split(struct scaled a)
{
    int shift = 0;
    const double digits = isfinite(a.digits) ? frexp(a.digits, &shift) : a.digits;
    return (struct scaled){digits, a.exponent + shift};
}

struct scaled scaled_add_far(struct scaled a, struct scaled b)
{
    if (a.digits == 0 || b.digits == 0)
        return a.digits == 0 ? b : a;
    a = split(a);
    b = split(b);
    const double exponent = fmax(a.exponent, b.exponent);
    a.exponent -= exponent;
    b.exponent -= exponent;
    return scaled_make(unscaled(a) + unscaled(b), exponent);
}

struct scaled scaled_multiply_far(struct scaled a, struct scaled b)
{
    a = split(a);
    b = split(b);
    return scaled_make(a.digits * b.digits, a.exponent + b.exponent);
}

struct scaled scaled_divide_far(struct scaled a, struct scaled b)
{
    a = split(a);
    b = split(b);
    return scaled_make(a.digits / b.digits, a.exponent - b.exponent);
}

/* The extra digits of a long double go to the fraction, which makes the result's digits. */
static struct scaled two_to_the(long double power)
{
    if (!isfinite(power))
        return scaled(exp2((double)power));
    const long double whole = floorl(power);
    return scaled_make(exp2((double)(power - whole)), (double)whole);
}

struct scaled scaled_exp(struct scaled a)
{
    const double power = unscaled(a);
    return fabs(power) < 700 ? scaled(exp(power)) : two_to_the(power * M_LOG2El);
}

struct scaled scaled_log(struct scaled a)
{
    return scaled(log(a.digits) + a.exponent * M_LN2);
}

struct scaled scaled_pow(struct scaled base, double power)
{
    if (power == 2)
        return scaled_multiply(base, base);
    const double plain = pow(base.digits, power);
    if ((base.exponent == 0 && isnormal(plain)) || base.digits == 0 || !isfinite(base.digits) ||
        isnan(plain))
        return scaled(plain);
    base = split(base);
    const struct scaled size = two_to_the(power * (base.exponent + log2l(fabs(base.digits))));
    return signbit(plain) ? scaled_negate(size) : size;
}
