#include "precise.h"

#include <float.h>
#include <limits.h>
#include <stdlib.h>

enum {
    FEWEST_BITS = 128,
    MOST_BITS = 4096,
    /* A term is moved by up to 2^NOISE_BITS units, so that two are seldom moved alike. */
    NOISE_BITS = 10,
    /* Doubles serve while the expression magnifies their rounding by less than this. */
    MOST_GROWTH = 1024,
    /* Or by this much more than that of x. It is far below 2^NOISE_BITS, since moving x also
     * changes how each term is rounded. */
    MOST_GROWTH_OVER_X = 64,
};

/* Between 0.5 and 1 in size, and far apart for terms that are near each other. */
static double noise_of(unsigned term)
{
    const double golden_ratio = 1.618033988749895, spread = fmod(term * golden_ratio, 1);
    return spread < 0.5 ? spread - 1 : spread;
}

static bool is_whole(struct scaled value)
{
    return value.exponent == 0 && fabs(value.digits) < 0x1p53 &&
           value.digits == (double)(long long)value.digits;
}

static bool may_be_rounded(const struct term *term, const struct scaled *values,
                           struct scaled value)
{
    switch (term->written) {
    case TERM_NUMBER:
        return value.digits != (float)value.digits;
    case TERM_CALL:
        return term->function->shape != SHAPE_STEPS;
    case TERM_ADD:
    case TERM_SUBTRACT:
    case TERM_MULTIPLY:
    case TERM_DIVIDE:
    case TERM_POWER:
        return !is_whole(value) || !is_whole(values[term->operands[0]]) ||
               !is_whole(values[term->operands[1]]);
    default:
        return false;
    }
}

static double noisy_double(const struct term_list *terms, double x, struct scaled *values)
{
    for (unsigned i = 0; i < terms->count; i++) {
        const struct term *term = &terms->list[i];
        values[i] = term->written == TERM_X ? scaled(x) : term_value(term, term->written, values);
        if (may_be_rounded(term, values, values[i]))
            values[i] = scaled_multiply(
                values[i], scaled(1 + noise_of(i) * (DBL_EPSILON * (1 << NOISE_BITS))));
    }
    return unscaled(values[terms->count - 1]);
}

static bool doubles_serve(const struct term_list *terms, struct probe probe, struct scaled *values)
{
    if (!isfinite(probe.y))
        return false;
    const double x = probe.x, step = DBL_EPSILON * (1 << NOISE_BITS);
    const double noise = fabs(noisy_double(terms, x, values) - probe.y);
    if (noise <= MOST_GROWTH * step * fmax(probe.typical, fabs(probe.y)) + DBL_MIN)
        return true;
    /* As in sin(1e6*x), where the rounding of x does as much, and is counted. */
    const double moved = terms_at(terms, x * (1 + step), values) - terms_at(terms, x, values);
    return noise <= MOST_GROWTH_OVER_X * fabs(moved);
}

/* 0.1 and pi are taken as they are written, or 0.1 - x/(10*x + 1) would not tend to 0. */
static int set_number(mpfr_ptr out, const struct term *term)
{
    const double value = unscaled(term->number);
    if (term->digits != NULL)
        return mpfr_strtofr(out, term->digits, NULL, 10, MPFR_RNDN);
    if (value == M_E) {
        mpfr_set_ui(out, 1, MPFR_RNDN);
        return mpfr_exp(out, out, MPFR_RNDN);
    }
    if (value != M_PI && fabs(value) != M_PI_2)
        return mpfr_set_d(out, value, MPFR_RNDN);
    const int rounding = mpfr_const_pi(out, MPFR_RNDN);
    mpfr_mul_d(out, out, value / M_PI, MPFR_RNDN);
    return rounding;
}

static int call(mpfr_ptr out, const struct math_function *function, mpfr_srcptr argument)
{
    const bool is_wave = function->shape == SHAPE_SINE || function->shape == SHAPE_COSINE ||
                         function->shape == SHAPE_BESSEL;
    /* Such an argument has no digit of the phase, and reducing it takes without end. */
    if (is_wave && mpfr_regular_p(argument) && mpfr_get_exp(argument) > mpfr_get_prec(out)) {
        mpfr_set_overflow();
        mpfr_set_nan(out);
        return 0;
    }
    return function->precise(out, argument, MPFR_RNDN);
}

/* A negative base needs a whole exponent, and one such as 0.1*20 may be whole only as a double. */
static int power(mpfr_ptr out, mpfr_srcptr base, mpfr_srcptr exponent, const struct term *written)
{
    if (mpfr_signbit(base) && written->kind == TERM_NUMBER && is_whole(written->number))
        return mpfr_pow_si(out, base, (long)written->number.digits, MPFR_RNDN);
    return mpfr_pow(out, base, exponent, MPFR_RNDN);
}

/* Returns 0 if nothing was rounded. */
static int set_term(const struct term_list *terms, unsigned index, mpfr_t *values, mpfr_srcptr x)
{
    const struct term *term = &terms->list[index];
    mpfr_ptr out = values[index];
    mpfr_srcptr a = values[term->operands[0]], b = values[term->operands[1]];
    switch (term->written) {
    case TERM_NUMBER:
        return set_number(out, term);
    case TERM_X:
        return mpfr_set(out, x, MPFR_RNDN);
    case TERM_CALL:
        return call(out, term->function, a);
    case TERM_NEGATE:
        return mpfr_neg(out, a, MPFR_RNDN);
    case TERM_ADD:
        return mpfr_add(out, a, b, MPFR_RNDN);
    case TERM_SUBTRACT:
        return mpfr_sub(out, a, b, MPFR_RNDN);
    case TERM_MULTIPLY:
        return mpfr_mul(out, a, b, MPFR_RNDN);
    case TERM_DIVIDE:
        return mpfr_div(out, a, b, MPFR_RNDN);
    case TERM_POWER:
        return power(out, a, b, &terms->list[term->operands[1]]);
    case TERM_MIN:
        return mpfr_set(out, mpfr_less_p(b, a) ? b : a, MPFR_RNDN);
    case TERM_MAX:
        return mpfr_set(out, mpfr_less_p(a, b) ? b : a, MPFR_RNDN);
    case TERM_LESS:
        return mpfr_set_si(out, mpfr_less_p(a, b) != 0, MPFR_RNDN);
    case TERM_AT_MOST:
        return mpfr_set_si(out, mpfr_lessequal_p(a, b) != 0, MPFR_RNDN);
    case TERM_EQUAL:
        return mpfr_set_si(out, mpfr_equal_p(a, b) != 0, MPFR_RNDN);
    default:
        return mpfr_set(out, mpfr_zero_p(a) ? values[term->operands[2]] : b, MPFR_RNDN);
    }
}

/* The terms, and then the noise and x. Like MPFR itself, this ends the program without memory. */
static mpfr_t *create_values(const struct term_list *terms, unsigned bits)
{
    void *(*allocate)(size_t);
    mp_get_memory_functions(&allocate, NULL, NULL);
    mpfr_t *values = allocate((terms->count + 2) * sizeof *values);
    for (unsigned i = 0; i < terms->count + 2; i++)
        mpfr_init2(values[i], bits);
    mpfr_set_emax(mpfr_get_emax_max());
    mpfr_set_emin(mpfr_get_emin_min());
    return values;
}

static void destroy_values(const struct term_list *terms, mpfr_t *values)
{
    for (unsigned i = 0; i < terms->count + 2; i++)
        mpfr_clear(values[i]);
    free(values);
    /* A thread that ends would leak them. */
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
}

/* At the x that `values` holds. NaN only where the expression is undefined. */
static double evaluate(const struct term_list *terms, bool is_noisy, mpfr_t *values)
{
    mpfr_ptr noise = values[terms->count], x = values[terms->count + 1];
    mpfr_clear_flags();
    for (unsigned i = 0; i < terms->count; i++) {
        if (set_term(terms, i, values, x) == 0 || !is_noisy || mpfr_inf_p(values[i]))
            continue;
        mpfr_mul_d(noise, values[i], noise_of(i), MPFR_RNDN);
        mpfr_mul_2si(noise, noise, NOISE_BITS - mpfr_get_prec(noise), MPFR_RNDN);
        mpfr_add(values[i], values[i], noise, MPFR_RNDN);
    }
    const double y = mpfr_get_d(values[terms->count - 1], MPFR_RNDN);
    return isnan(y) && (mpfr_overflow_p() || mpfr_underflow_p()) ? INFINITY : y;
}

static double value_at(const struct term_list *terms, double x, bool is_noisy, mpfr_t *values)
{
    mpfr_set_d(values[terms->count + 1], x, MPFR_RNDN);
    return evaluate(terms, is_noisy, values);
}

static bool bits_serve(const struct term_list *terms, struct probe probe, unsigned bits)
{
    mpfr_t *values = create_values(terms, bits);
    const double y = value_at(terms, probe.x, false, values);
    const double noisy = value_at(terms, probe.x, true, values);
    destroy_values(terms, values);
    /* Only with the most bits is a NaN sure to be no 0/0 that rounding has made. */
    if (!isfinite(y))
        return bits == MOST_BITS;
    return fabs(noisy - y) <= DBL_EPSILON * fmax(fabs(y), probe.negligible) + DBL_MIN;
}

unsigned precise_bits_needed(const struct term_list *terms, struct probe probe,
                             struct scaled *values)
{
    if (doubles_serve(terms, probe, values))
        return 0;
    for (unsigned bits = FEWEST_BITS; bits <= MOST_BITS; bits *= 2)
        if (bits_serve(terms, probe, bits))
            return bits;
    return UINT_MAX;
}

void precise_values(const struct term_list *terms, unsigned bits, const double *x, double *y,
                    size_t count)
{
    mpfr_t *values = create_values(terms, bits < MOST_BITS ? bits : MOST_BITS);
    for (size_t i = 0; i < count; i++)
        y[i] = bits <= MOST_BITS ? value_at(terms, x[i], false, values) : NAN;
    destroy_values(terms, values);
}

double precise_limit(const struct term_list *terms, double x, double neighbour)
{
    mpfr_t *values = create_values(terms, MOST_BITS);
    mpfr_ptr beside = values[terms->count + 1];
    /* So near that not even the largest double could add anything in between. */
    mpfr_set_d(beside, neighbour - x, MPFR_RNDN);
    mpfr_div_2ui(beside, beside, DBL_MAX_EXP + DBL_MANT_DIG, MPFR_RNDN);
    mpfr_add_d(beside, beside, x, MPFR_RNDN);
    const double y = evaluate(terms, false, values);
    destroy_values(terms, values);
    return y;
}
