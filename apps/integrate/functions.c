#include "functions.h"

#include <string.h>

static double secant(double x)
{
    return 1 / cos(x);
}

static double cosecant(double x)
{
    return 1 / sin(x);
}

static double cotangent(double x)
{
    return 1 / tan(x);
}

static double hyperbolic_secant(double x)
{
    return 1 / cosh(x);
}

/* lgamma() writes a global. */
static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

static double sign_of(double x)
{
    return (x > 0) - (x < 0);
}

static double round_half_up(double x)
{
    return floor(x + 0.5);
}

static int precise_log_gamma(mpfr_ptr out, mpfr_srcptr x, mpfr_rnd_t rounding)
{
    int sign;
    return mpfr_lgamma(out, &sign, x, rounding);
}

static int precise_sign(mpfr_ptr out, mpfr_srcptr x, mpfr_rnd_t rounding)
{
    const int sign = mpfr_sgn(x);
    return mpfr_set_si(out, (sign > 0) - (sign < 0), rounding);
}

static int precise_round_half_up(mpfr_ptr out, mpfr_srcptr x, mpfr_rnd_t rounding)
{
    mpfr_add_d(out, x, 0.5, MPFR_RNDD);
    return mpfr_rint_floor(out, out, rounding);
}

static bool is_small(struct scaled x)
{
    return fabs(unscaled(x)) < 1;
}

static struct scaled with_sign(struct scaled size, struct scaled sign)
{
    return (struct scaled){copysign(size.digits, sign.digits), size.exponent};
}

static struct scaled far_cosh(struct scaled x)
{
    return is_small(x) ? scaled(1) : scaled_multiply(scaled_exp(scaled_abs(x)), scaled(0.5));
}

static struct scaled far_sinh(struct scaled x)
{
    return is_small(x) ? x : with_sign(far_cosh(x), x);
}

static struct scaled far_expm1(struct scaled x)
{
    return is_small(x) ? x : scaled_subtract(scaled_exp(x), scaled(1));
}

static struct scaled far_log2(struct scaled x)
{
    return scaled_multiply(scaled_log(x), scaled(M_LOG2E));
}

static struct scaled far_log10(struct scaled x)
{
    return scaled_multiply(scaled_log(x), scaled(M_LOG10E));
}

static struct scaled far_log1p(struct scaled x)
{
    return is_small(x) ? x : scaled_log(scaled_add(x, scaled(1)));
}

static struct scaled far_acosh(struct scaled x)
{
    return x.exponent > 0 ? scaled_log(scaled_add(x, x)) : scaled(acosh(unscaled(x)));
}

static struct scaled far_asinh(struct scaled x)
{
    return is_small(x) ? x : with_sign(far_acosh(scaled_abs(x)), x);
}

static struct scaled far_sqrt(struct scaled x)
{
    return scaled_pow(x, 0.5);
}

static struct scaled far_cbrt(struct scaled x)
{
    return with_sign(scaled_pow(scaled_abs(x), 1.0 / 3), x);
}

static struct scaled far_sign(struct scaled x)
{
    return scaled(sign_of(x.digits));
}

/* Where erfc underflows, beyond 26, eight terms of its asymptotic series give all digits. */
static struct scaled far_erfc(struct scaled x)
{
    const double plain = unscaled(x);
    if (plain < 26)
        return scaled(erfc(plain));
    double series = 1;
    for (int n = 8; n > 0; n--)
        series = 1 - series * (2 * n - 1) / (2 * plain * plain);
    return scaled_multiply(scaled_exp(scaled(-plain * plain)),
                           scaled(series * M_2_SQRTPI / 2 / plain));
}

static struct scaled far_gamma(struct scaled x)
{
    const double plain = unscaled(x);
    return plain > 1 ? scaled_exp(scaled(log_gamma(plain))) : scaled(tgamma(plain));
}

static double slope_of_asin(double x)
{
    return 1 / sqrt(1 - x * x);
}

static double slope_of_atan(double x)
{
    return 1 / (1 + x * x);
}

static double slope_of_asinh(double x)
{
    return 1 / hypot(1, x);
}

static double slope_of_acosh(double x)
{
    return 1 / sqrt(x * x - 1);
}

static double slope_of_atanh(double x)
{
    return 1 / (1 - x * x);
}

static double slope_of_tanh(double x)
{
    return 1 / (cosh(x) * cosh(x));
}

static double slope_of_erf(double x)
{
    return M_2_SQRTPI * exp(-x * x);
}

static double slope_of_log1p(double x)
{
    return 1 / (1 + x);
}

const struct math_function functions[] = {
    {"sin", sin, mpfr_sin, .shape = SHAPE_SINE},
    {"cos", cos, mpfr_cos, .shape = SHAPE_COSINE},
    {"tan", tan, NULL, SHAPE_QUOTIENT, .numerator = "sin", .denominator = "cos"},
    {"cot", cotangent, NULL, SHAPE_QUOTIENT, .numerator = "cos", .denominator = "sin"},
    {"sec", secant, NULL, SHAPE_QUOTIENT, .denominator = "cos"},
    {"csc", cosecant, NULL, SHAPE_QUOTIENT, .denominator = "sin"},
    {"sech", hyperbolic_secant, NULL, SHAPE_QUOTIENT, .denominator = "cosh"},
    {"asin", asin, mpfr_asin, SHAPE_GENTLE, NULL, slope_of_asin, -1, .highest = 1},
    {"arcsin", asin, mpfr_asin, SHAPE_GENTLE, NULL, slope_of_asin, -1, .highest = 1},
    {"acos", acos, mpfr_acos, SHAPE_GENTLE, NULL, slope_of_asin, -1, .highest = 1},
    {"arccos", acos, mpfr_acos, SHAPE_GENTLE, NULL, slope_of_asin, -1, .highest = 1},
    {"atan", atan, mpfr_atan, SHAPE_SATURATING, .slope = slope_of_atan},
    {"arctan", atan, mpfr_atan, SHAPE_SATURATING, .slope = slope_of_atan},
    {"sinh", sinh, mpfr_sinh, SHAPE_EXPONENTIAL, .far = far_sinh},
    {"cosh", cosh, mpfr_cosh, SHAPE_EXPONENTIAL, .far = far_cosh},
    {"tanh", tanh, mpfr_tanh, SHAPE_SATURATING, .slope = slope_of_tanh},
    {"asinh", asinh, mpfr_asinh, SHAPE_SATURATING, far_asinh, .slope = slope_of_asinh},
    {"acosh", acosh, mpfr_acosh, SHAPE_GENTLE, far_acosh, slope_of_acosh, 1, .highest = INFINITY},
    {"atanh", atanh, mpfr_atanh, SHAPE_GENTLE, NULL, slope_of_atanh, -1, .highest = 1},
    {"exp", exp, mpfr_exp, SHAPE_EXPONENTIAL, .far = scaled_exp},
    {"expm1", expm1, mpfr_expm1, SHAPE_EXPONENTIAL, .far = far_expm1},
    {"log", log, mpfr_log, SHAPE_LOGARITHM, scaled_log, .highest = INFINITY},
    {"ln", log, mpfr_log, SHAPE_LOGARITHM, scaled_log, .highest = INFINITY},
    {"log2", log2, mpfr_log2, SHAPE_LOGARITHM, far_log2, .highest = INFINITY},
    {"log10", log10, mpfr_log10, SHAPE_LOGARITHM, far_log10, .highest = INFINITY},
    {"log1p", log1p, mpfr_log1p, SHAPE_GENTLE, far_log1p, slope_of_log1p, -1, .highest = INFINITY},
    {"sqrt", sqrt, mpfr_sqrt, SHAPE_ROOT, far_sqrt, .highest = INFINITY},
    {"cbrt", cbrt, mpfr_cbrt, SHAPE_ROOT, .far = far_cbrt},
    {"abs", fabs, mpfr_abs, SHAPE_KINK, .far = scaled_abs},
    {"fabs", fabs, mpfr_abs, SHAPE_KINK, .far = scaled_abs},
    {"sign", sign_of, precise_sign, SHAPE_STEPS, .far = far_sign},
    {"floor", floor, mpfr_rint_floor, .shape = SHAPE_STEPS},
    {"ceil", ceil, mpfr_rint_ceil, .shape = SHAPE_STEPS},
    {"rint", round_half_up, precise_round_half_up, .shape = SHAPE_STEPS},
    {"erf", erf, mpfr_erf, SHAPE_SATURATING, .slope = slope_of_erf},
    {"erfc", erfc, mpfr_erfc, SHAPE_SATURATING, far_erfc, .slope = slope_of_erf},
    {"gamma", tgamma, mpfr_gamma, SHAPE_GAMMA, .far = far_gamma},
    {"lgamma", log_gamma, precise_log_gamma, .shape = SHAPE_LOG_GAMMA},
    {"j0", j0, mpfr_j0, .shape = SHAPE_BESSEL},
    {"j1", j1, mpfr_j1, .shape = SHAPE_BESSEL},
    {0},
};

const struct math_constant constants[] = {
    {"pi", M_PI},      {"_pi", M_PI},          {"e", M_E},       {"_e", M_E},
    {"inf", INFINITY}, {"infinity", INFINITY}, {"oo", INFINITY}, {0},
};

const struct math_function *function_named(const char *name, size_t length)
{
    for (const struct math_function *function = functions; function->name != NULL; function++)
        if (strncmp(function->name, name, length) == 0 && function->name[length] == '\0')
            return function;
    return NULL;
}

struct scaled function_at(const struct math_function *function, struct scaled x)
{
    const double plain = function->plain(unscaled(x));
    if (x.exponent == 0 && (isnormal(plain) || isnan(plain)))
        return scaled(plain);
    if (function->far != NULL)
        return function->far(x);
    const double tiny = 0x1p-500;
    if (x.exponent < 0 && function->shape != SHAPE_STEPS && function->plain(0) == 0)
        return scaled_multiply(x, scaled(function->plain(tiny) / tiny));
    return scaled(plain);
}

bool constant_named(const char *name, size_t length, double *value)
{
    for (const struct math_constant *constant = constants; constant->name != NULL; constant++)
        if (strncmp(constant->name, name, length) == 0 && constant->name[length] == '\0') {
            *value = constant->value;
            return true;
        }
    return false;
}
