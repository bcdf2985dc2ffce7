#include "bounds.h"

/* The rule's points are at most a fortieth of the interval apart. These limits let the nearest one
 * see at least half of a Gaussian's height, and a few percent of that of a rational peak. */
static const double MOST_EXPONENT_CHANGE = 2000, MOST_STEP_CHANGE = 100, MOST_SHARPNESS = 4e4;

static const struct scaled ZERO = {0, 0}, ONE = {1, 0}, HUGE_BOUND = {INFINITY, 0};

/* A bound is a limit, so 0 times infinity is 0. */
static inline struct scaled times(struct scaled a, struct scaled b)
{
    return a.digits == 0 || b.digits == 0 ? ZERO : scaled_multiply(a, b);
}

static inline struct scaled largest(const struct term_bounds *a)
{
    return scaled_max(scaled_negate(a->low), a->high);
}

static inline struct scaled smallest(const struct term_bounds *a)
{
    return a->low.digits > 0 ? a->low : a->high.digits < 0 ? scaled_negate(a->high) : ZERO;
}

static bool is_constant(const struct term_bounds *a)
{
    return scaled_equal(a->low, a->high);
}

static bool has_zero_inside(const struct term_bounds *a)
{
    return a->low.digits < 0 && a->high.digits > 0;
}

static inline struct term_bounds between(struct scaled a, struct scaled b)
{
    if (isnan(a.digits) || isnan(b.digits))
        return (struct term_bounds){scaled_negate(HUGE_BOUND), .high = HUGE_BOUND};
    return scaled_less(b, a) ? (struct term_bounds){b, .high = a}
                             : (struct term_bounds){a, .high = b};
}

static inline void include(struct term_bounds *a, struct scaled value)
{
    a->low = scaled_min(a->low, value);
    a->high = scaled_max(a->high, value);
}

/* Completes a term that is not a product. */
static inline struct term_bounds finish(struct term_bounds a, bool is_resolved)
{
    if (!is_resolved || a.hidden.digits != 0) {
        const struct scaled range = is_constant(&a) ? ZERO : scaled_subtract(a.high, a.low);
        a.hidden = is_resolved ? scaled_min(a.hidden, range) : range;
    }
    const struct scaled least = smallest(&a);
    a.sharpness = least.digits == 0 ? 0 : unscaled(scaled_divide(a.change, least));
    return a;
}

/* The chain rule, for a function with `range` and at most `slope` over the values of `x`. */
static inline struct term_bounds chain(struct term_bounds range, const struct term_bounds *x,
                                       struct scaled slope, bool is_resolved)
{
    range.change = times(slope, x->change);
    range.hidden = times(slope, x->hidden);
    return finish(range, is_resolved);
}

static struct term_bounds negate(struct term_bounds a)
{
    const struct scaled low = scaled_negate(a.high);
    a.high = scaled_negate(a.low);
    a.low = low;
    return a;
}

static struct term_bounds add(const struct term_bounds *a, const struct term_bounds *b)
{
    struct term_bounds sum = between(scaled_add(a->low, b->low), scaled_add(a->high, b->high));
    sum.change = scaled_add(a->change, b->change);
    sum.hidden = scaled_add(a->hidden, b->hidden);
    return finish(sum, true);
}

static struct term_bounds multiply(const struct term_bounds *a, const struct term_bounds *b)
{
    struct term_bounds product = between(times(a->low, b->low), times(a->high, b->high));
    if (a->low.digits < 0 || b->low.digits < 0) {
        include(&product, times(a->low, b->high));
        include(&product, times(a->high, b->low));
    }
    const struct scaled most_a = largest(a), most_b = largest(b);
    product.change = scaled_add(times(most_a, b->change), times(most_b, a->change));
    product.hidden = scaled_add(times(most_a, b->hidden), times(most_b, a->hidden));
    product.sharpness = a->sharpness > b->sharpness ? a->sharpness : b->sharpness;
    return product;
}

static struct term_bounds invert(const struct term_bounds *a)
{
    struct term_bounds range = between(scaled_negate(HUGE_BOUND), HUGE_BOUND);
    if (!has_zero_inside(a))
        range = between(a->low.digits == 0 ? HUGE_BOUND : scaled_divide(ONE, a->low),
                        a->high.digits == 0 ? range.low : scaled_divide(ONE, a->high));
    const struct scaled most = largest(&range);
    range = chain(range, a, times(most, most), !(a->sharpness > MOST_SHARPNESS));
    range.sharpness = a->sharpness;
    return range;
}

static struct term_bounds raise_to(struct term_bounds a, double power)
{
    if (power < 0) {
        a = raise_to(a, -power);
        return invert(&a);
    }
    const bool is_whole = power == 2 || power == floor(power);
    if (!is_whole)
        a.low = scaled_max(a.low, ZERO);
    struct term_bounds range = between(scaled_pow(a.low, power), scaled_pow(a.high, power));
    const struct scaled most = largest(&range);
    if (has_zero_inside(&a) && power > 0)
        include(&range, ZERO);
    struct scaled slope =
        power < 1 ? scaled_pow(smallest(&a), power - 1) : scaled_divide(most, largest(&a));
    slope = times(scaled(power), isnan(slope.digits) ? largest(&a) : slope);
    /* A high power is as steep as an exponential, and the root of a square is a kink. */
    const bool is_steep =
        scaled_less(times(scaled(MOST_EXPONENT_CHANGE), most), times(slope, a.change)) && power > 8;
    range = chain(range, &a, slope, !is_steep && (is_whole || !(a.sharpness > MOST_SHARPNESS)));
    range.sharpness = range.sharpness > a.sharpness ? range.sharpness : a.sharpness;
    return range;
}

/* `peak` is where the function is 1. */
static struct term_bounds wave(const struct math_function *function, const struct term_bounds *x,
                               double peak)
{
    const double low = unscaled(x->low), high = unscaled(x->high);
    if (!(high - low < 2 * M_PI))
        return chain(between(scaled(-1), ONE), x, ONE, true);
    struct term_bounds range =
        between(function_at(function, x->low), function_at(function, x->high));
    const double first = ceil((low - peak) * M_1_PI), last = floor((high - peak) * M_1_PI);
    if (first <= last)
        include(&range, scaled(floor(first / 2) == first / 2 ? 1 : -1));
    if (first < last)
        range = between(scaled(-1), ONE);
    /* Near an extreme the slope is small, which matters for 1/(1 - cos(x)). */
    const double least = unscaled(smallest(&range));
    return chain(range, x, least > 0.9 ? scaled(sqrt(1 - least * least)) : ONE, true);
}

/* Both the value and the slope are at most 1. */
static struct term_bounds bessel(const struct math_function *function, const struct term_bounds *x)
{
    const double low = unscaled(x->low), high = unscaled(x->high);
    const double middle = function->plain(low / 2 + high / 2), reach = high / 2 - low / 2;
    return chain(between(scaled(fmax(middle - reach, -1)), scaled(fmin(middle + reach, 1))), x, ONE,
                 true);
}

static struct term_bounds gamma_of(const struct math_function *function,
                                   const struct term_bounds *x)
{
    const double lowest_at = 1.4616321449683623, low = unscaled(x->low), high = unscaled(x->high);
    struct term_bounds range =
        between(function_at(function, x->low), function_at(function, x->high));
    if (low < lowest_at && lowest_at < high)
        include(&range, function_at(function, scaled(lowest_at)));
    const double to_pole = low >= 0 ? low : fmax(0, fmin(low - floor(low), ceil(low) - high));
    /* A bound on the digamma function. */
    const struct scaled rate = scaled(1 / to_pole + log(2 + unscaled(largest(x))));
    /* Between two poles, its logarithm dips by at most this. */
    const struct scaled dip = scaled_negate(times(rate, scaled(high / 2 - low / 2)));
    if (low < 0 && to_pole == 0)
        range = between(scaled_negate(HUGE_BOUND), HUGE_BOUND);
    else if (low < 0 && function->shape == SHAPE_GAMMA)
        include(&range, times(range.low.digits > 0 ? range.low : range.high, scaled_exp(dip)));
    else if (low < 0)
        include(&range, scaled_add(range.low, dip));
    if (function->shape == SHAPE_LOG_GAMMA)
        return chain(range, x, rate, true);
    return chain(range, x, times(rate, largest(&range)),
                 to_pole == 0 || !(unscaled(times(rate, x->change)) > MOST_EXPONENT_CHANGE));
}

static struct term_bounds monotonic(const struct math_function *function, struct term_bounds x)
{
    if (function->lowest != function->highest) {
        x.low = scaled_max(x.low, scaled(function->lowest));
        x.high = scaled_min(x.high, scaled(function->highest));
    }
    struct term_bounds range = between(function_at(function, x.low), function_at(function, x.high));
    if (has_zero_inside(&x))
        include(&range, function_at(function, ZERO));
    const double change = unscaled(x.change);
    const bool is_blunt = !(x.sharpness > MOST_SHARPNESS);
    switch (function->shape) {
    case SHAPE_EXPONENTIAL: {
        const struct scaled slope =
            function->plain == exp ? range.high : scaled_add(largest(&range), ONE);
        return chain(range, &x, slope, change <= MOST_EXPONENT_CHANGE);
    }
    case SHAPE_LOGARITHM:
        return chain(range, &x, scaled_divide(scaled(M_LOG2E), smallest(&x)), is_blunt);
    case SHAPE_ROOT:
        return chain(range, &x, scaled_pow(smallest(&x), function->plain == sqrt ? -0.5 : -2.0 / 3),
                     is_blunt);
    case SHAPE_KINK:
        range = chain(range, &x, ONE, !has_zero_inside(&x));
        range.sharpness = x.sharpness;
        return range;
    case SHAPE_STEPS:
        return finish(range, false);
    default:
        break;
    }
    const double low = unscaled(x.low), high = unscaled(x.high), nearest = unscaled(smallest(&x));
    const double slope = fmax(fmax(function->slope(low), function->slope(high)),
                              has_zero_inside(&x) ? function->slope(0) : 0);
    return chain(range, &x, scaled(slope),
                 function->shape == SHAPE_GENTLE || change <= MOST_STEP_CHANGE * (1 + nearest));
}

static struct term_bounds call(const struct math_function *function, const struct term_bounds *x)
{
    if (is_constant(x)) {
        const struct scaled value = function_at(function, x->low);
        return between(value, value);
    }
    switch (function->shape) {
    case SHAPE_SINE:
        return wave(function, x, M_PI_2);
    case SHAPE_COSINE:
        return wave(function, x, 0);
    case SHAPE_BESSEL:
        return bessel(function, x);
    case SHAPE_GAMMA:
    case SHAPE_LOG_GAMMA:
        return gamma_of(function, x);
    default:
        return monotonic(function, *x);
    }
}

static struct term_bounds power_of(const struct term_bounds *base, const struct term_bounds *power)
{
    if (is_constant(power))
        return raise_to(*base, unscaled(power->low));
    struct term_bounds size = call(function_named("abs", 3), base);
    size = call(function_named("log", 3), &size);
    size = multiply(&size, power);
    size = call(function_named("exp", 3), &size);
    if (base->low.digits >= 0)
        return size;
    /* Only a power that steps through whole numbers gives values here, of either sign. */
    include(&size, scaled_negate(size.high));
    return finish(size, power->hidden.digits == 0);
}

/* A term that switches between `a` and `b` somewhere in the interval. */
static struct term_bounds either(const struct term_bounds *a, const struct term_bounds *b,
                                 struct scaled low, struct scaled high)
{
    struct term_bounds both = between(low, high);
    both.change = scaled_max(a->change, b->change);
    return finish(both, false);
}

/* Single points have no integral, so ranges that only touch are in order. */
static bool is_below(const struct term_bounds *a, const struct term_bounds *b)
{
    return scaled_less(a->high, b->low) ||
           (scaled_equal(a->high, b->low) && a->hidden.digits == 0 && b->hidden.digits == 0);
}

static struct term_bounds lesser(const struct term_bounds *a, const struct term_bounds *b)
{
    if (!scaled_less(b->low, a->high) || !scaled_less(a->low, b->high))
        return scaled_less(b->low, a->high) ? *b : *a;
    return either(a, b, scaled_min(a->low, b->low), scaled_min(a->high, b->high));
}

static struct term_bounds compare(enum term_kind kind, const struct term_bounds *a,
                                  const struct term_bounds *b)
{
    struct scaled truth = ZERO;
    if (is_constant(a) && is_constant(b) && scaled_equal(a->low, b->low))
        truth = scaled(kind != TERM_LESS);
    else if (is_below(a, b))
        truth = scaled(kind != TERM_EQUAL);
    else if (!is_below(b, a) &&
             (kind != TERM_EQUAL || a->hidden.digits != 0 || b->hidden.digits != 0))
        return finish(between(ZERO, ONE), false);
    return between(truth, truth);
}

static struct term_bounds choose(const struct term_bounds *condition, const struct term_bounds *a,
                                 const struct term_bounds *b)
{
    if (is_constant(condition) && condition->low.digits == 0)
        return *b;
    if (condition->hidden.digits == 0 || smallest(condition).digits != 0)
        return *a;
    return either(a, b, scaled_min(a->low, b->low), scaled_max(a->high, b->high));
}

static struct term_bounds bound_term(const struct term *term, const struct term_bounds *bounds)
{
    const struct term_bounds *a = &bounds[term->operands[0]], *b = &bounds[term->operands[1]];
    struct term_bounds left, right;
    switch (term->kind) {
    case TERM_NUMBER:
        return (struct term_bounds){term->number, .high = term->number};
    case TERM_X:
        return bounds[0];
    case TERM_CALL:
        return call(term->function, a);
    case TERM_NEGATE:
        return negate(*a);
    case TERM_ADD:
        return add(a, b);
    case TERM_SUBTRACT:
        right = negate(*b);
        return add(a, &right);
    case TERM_MULTIPLY:
        return multiply(a, b);
    case TERM_DIVIDE:
        right = invert(b);
        return multiply(a, &right);
    case TERM_POWER:
        return power_of(a, b);
    case TERM_MIN:
        return lesser(a, b);
    case TERM_MAX:
        left = negate(*a);
        right = negate(*b);
        return negate(lesser(&left, &right));
    case TERM_CHOOSE:
        return choose(a, b, &bounds[term->operands[2]]);
    default:
        return compare(term->kind, a, b);
    }
}

static bool is_zero_by_zero(const struct term *term, const struct scaled *values)
{
    return term->kind == TERM_DIVIDE && values[term->operands[0]].digits == 0 &&
           values[term->operands[1]].digits == 0;
}

/* bounds[0] is set. A quotient that is 0/0 in `at_edge`, unless that is NULL, counts as slow. */
static struct scaled bound_terms(const struct term_list *terms, struct term_bounds *bounds,
                                 const struct scaled *at_edge)
{
    for (unsigned i = 1; i < terms->count; i++) {
        bounds[i] = bound_term(&terms->list[i], bounds);
        if (at_edge != NULL && is_zero_by_zero(&terms->list[i], at_edge))
            bounds[i].change = ZERO;
    }
    return bounds[terms->count - 1].hidden;
}

double bound_hidden(const struct term_list *terms, double low, double high, double width,
                    struct term_bounds *bounds, struct scaled *values)
{
    bounds[0] =
        finish((struct term_bounds){scaled(low), scaled(high), .change = scaled(width)}, true);
    struct scaled most = bound_terms(terms, bounds, NULL);
    /* Beside 0, exp((1-cos(x))/x^2) has no bound however small the interval is, and splitting would
     * only reach points where the quotient has lost its digits. So try again, allowing for a
     * quotient that is 0/0 at an edge. */
    for (int side = 0; side < 2 && isinf(most.digits); side++) {
        terms_at(terms, side == 0 ? low : high, values);
        most = bound_terms(terms, bounds, values);
    }
    const double hidden = unscaled(times(most, scaled(high - low)));
    return isnan(hidden) ? INFINITY : hidden;
}
