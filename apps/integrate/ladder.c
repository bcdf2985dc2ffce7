#include "ladder.h"

#include <float.h>
#include <math.h>

enum {
    /* Towards infinity, the rule is applied at least so often before its sums may end the search.
     */
    SEARCHED_RUNGS = 64,
    /* An extrapolation of order n removes n geometric series. */
    HIGHEST_ORDER = 6,
    /* How many extrapolations in a row must agree. */
    RUN = 4,
};

/* The factor by which the rungs before number `count` shrink, on average over a few. */
static double decay(const struct ladder *ladder, size_t count)
{
    if (count < 2)
        return 1;
    const size_t span = count > 8 ? 8 : count - 1;
    const double last = ladder->rungs[count - 1].magnitude;
    return last == 0 ? 0 : pow(last / ladder->rungs[count - 1 - span].magnitude, 1 / (double)span);
}

/* A series that shrinks so adds up to its first term times this, with a margin. */
static double series_factor(double ratio)
{
    return ratio < 1 - 1e-5 ? 2 / (1 - ratio) : INFINITY;
}

/* Rungs that shrink ever more slowly, as those of 1/(x log x) do, are no geometric series. */
static bool is_stalling(const struct ladder *ladder)
{
    const double late = decay(ladder, ladder->count), early = decay(ladder, ladder->count / 2);
    return late > 0.94 && 1 - late < 0.7 * (1 - early);
}

static double bound_on_rest(const struct ladder *ladder)
{
    const double factor = series_factor(decay(ladder, ladder->count));
    return isinf(factor) ? factor : factor * ladder->rungs[ladder->count - 1].magnitude;
}

/* An estimate of the integral beyond the last rung, from the rungs before number `count`. */
struct guess {
    long double beyond;
    double error;
    double noise;
    size_t count;
};

/* Wynn's epsilon algorithm: turn column n - 1, in `older`, into column n + 1. Entry k of a column
 * depends on the rungs before number k only. */
static void next_column(long double *older, const long double *newer, size_t count)
{
    for (size_t k = count; k > 0; k--)
        older[k] = older[k - 1] + 1 / (newer[k] - newer[k - 1]);
    older[0] = NAN;
}

/* Replace each guess with that of this column, if the column is steadier there. */
static void improve_guesses(const struct ladder *ladder, const long double *column, size_t order,
                            struct guess *guesses)
{
    for (size_t k = 2 * order + RUN - 1; k <= ladder->count; k++) {
        long double spread = 0;
        for (size_t back = 1; back < RUN; back++)
            spread += fabsl(column[k] - column[k - back]);
        const struct interval *last = &ladder->rungs[k - 1];
        const double factor = series_factor(decay(ladder, k));
        const double error =
            factor * ((double)spread + last->error + DBL_EPSILON * last->magnitude);
        if (error < guesses[k].error)
            guesses[k] = (struct guess){column[k], error, factor * factor * last->noise, k};
    }
}

/* Far from its end, 1/sqrt(x + 1e-12) passes for 1/sqrt(x). So a guess is only as good as its
 * agreement with all the later ones, given their own errors. */
static struct guess best_guess(const struct ladder *ladder, const struct guess *guesses,
                               size_t fewest)
{
    const struct interval *rungs = ladder->rungs;
    struct guess best = {.error = ladder->rest_error, .count = ladder->count};
    long double least = -best.error, most = best.error;
    for (size_t k = ladder->count; k >= fewest; k--) {
        struct guess guess = guesses[k];
        if (isinf(guess.error))
            continue;
        const double leeway = 4 * guess.error + guess.noise;
        guess.error += 2 * (double)fmaxl(0, fmaxl(least - guess.beyond, guess.beyond - most));
        /* The rungs that are kept bring their own noise, which grows towards the end. */
        if (guess.error + rungs[k - 1].noise < best.error + rungs[best.count - 1].noise)
            best = guess;
        least = fmaxl(least, guess.beyond - leeway);
        most = fminl(most, guess.beyond + leeway);
    }
    return best;
}

/* A rung that may hide more than `negligible` must stay, so that it can be split. */
static size_t fewest_rungs(const struct ladder *ladder, double negligible)
{
    size_t count = ladder->count;
    while (count > 1 && ladder->rungs[count - 1].hidden <= negligible)
        count--;
    return count;
}

/* Keep the rungs up to the best guess, which stands for all the others. */
static void extrapolate(struct ladder *ladder, double negligible)
{
    const size_t count = ladder->count;
    long double even[MOST_RUNGS + 1], odd[MOST_RUNGS + 1] = {0};
    struct guess guesses[MOST_RUNGS + 1];
    /* Partial sums less the sum of all, so that the small ones keep their digits. */
    even[count] = 0;
    for (size_t k = count; k > 0; k--) {
        even[k - 1] = even[k] - ladder->rungs[k - 1].value;
        guesses[k] = (struct guess){.error = INFINITY};
    }
    for (size_t order = 1; order <= HIGHEST_ORDER; order++) {
        next_column(odd, even, count);
        next_column(even, odd, count);
        improve_guesses(ladder, even, order, guesses);
    }
    struct guess best = best_guess(ladder, guesses, fewest_rungs(ladder, negligible));
    for (size_t k = count; k > best.count; k--) {
        best.beyond += ladder->rungs[k - 1].value;
        best.error += ladder->rungs[k - 1].hidden;
    }
    ladder->count = best.count;
    ladder->rest = (double)best.beyond;
    ladder->rest_error = best.error;
}

/* End the ladder before `next`. Formulas cancel near an end, so it may be not finite.
 * That is excused if nothing of note is left, or if it is an infinity that the rungs lead up to. */
static void conclude(struct ladder *ladder, const struct interval *next, double seen)
{
    ladder->rest_error = bound_on_rest(ladder);
    const bool negligible = (seen > 0 || ladder->count >= SEARCHED_RUNGS) &&
                            ladder->rest_error <= 1e3 * DBL_EPSILON * seen;
    if (isnan(next->value) && !negligible && (next->has_nan || ladder->count < 2)) {
        ladder->rungs[ladder->count++] = *next;
        ladder->rest_error = 0;
    } else if (!negligible && is_stalling(ladder)) {
        ladder->rest_error = INFINITY;
    } else if (isfinite(ladder->rest_error)) {
        extrapolate(ladder, DBL_EPSILON * seen);
    }
}

static struct interval apply(struct ladder *ladder, struct integrand f, double origin, double from,
                             double to)
{
    ladder->rules++;
    return kronrod_beside(f, origin, fmin(from, to), fmax(from, to));
}

static void start_ladder(struct ladder *ladder)
{
    ladder->count = ladder->rules = 0;
    ladder->rest = ladder->rest_error = 0;
}

/* Whether plain splitting can take over. */
static bool is_smooth(const struct interval *rest, double tolerance)
{
    return !isnan(rest->value) && rest->hidden <= rest->magnitude &&
           rest->error <= tolerance * rest->magnitude &&
           rest->error + rest->noise <= 1e-9 * rest->magnitude;
}

void ladder_to_point(struct ladder *ladder, struct integrand f, double end, double reach,
                     double tolerance)
{
    const double at_end = f.scaled_at(end, f.context);
    /* A pole is left before it overflows, but 1/x from 1e-300 levels off only closer than that. */
    const double finest = fmax(1024 * DBL_EPSILON * fabs(end), isfinite(at_end) ? DBL_MIN : 1e-290);
    /* A pole, however faint, may decide whether the integral exists. */
    if (isinf(at_end))
        tolerance = 0;
    struct interval rung = {0};
    double seen = 0;
    start_ladder(ladder);
    for (;; reach /= 2) {
        const struct interval rest = apply(ladder, f, end, 0, reach);
        const bool is_last = fabs(reach) < 2 * finest;
        if (is_smooth(&rest, tolerance) || (is_last && ladder->count < 2)) {
            ladder->rungs[ladder->count++] = rest;
            return;
        }
        if (is_last ||
            rest.magnitude + rest.error + rest.hidden + bound_on_rest(ladder) < DBL_EPSILON * seen)
            break;
        rung = apply(ladder, f, end, reach / 2, reach);
        if (isnan(rung.value))
            break;
        ladder->rungs[ladder->count++] = rung;
        seen += rung.magnitude;
    }
    conclude(ladder, &rung, seen);
}

/* The size of x out to which the expression may hide more than `negligible`, or 0. The rule is not
 * applied out there, so a term counts as resolved only if it is much smoother than the rule needs.
 */
static double last_hiding_place(struct integrand f, double start, double negligible)
{
    enum { MARGIN = 64 };
    double last = 0;
    for (int step = 0; step < DBL_MAX_EXP - 1 - ilogb(MARGIN * start) && isfinite(MARGIN * start);
         step++) {
        const double near = ldexp(start, step), far = 2 * near;
        if (f.hidden(fmin(near, far), fmax(near, far), MARGIN * fabs(near), f.context) > negligible)
            last = fabs(far);
    }
    return last;
}

void ladder_to_infinity(struct ladder *ladder, struct integrand f, double start)
{
    struct interval rung = {0};
    double seen = 0, needed = NAN;
    start_ladder(ladder);
    /* By then a power has shown its decay, and a tail that is still open converges too slowly. */
    const double far_enough = fmax(1e75, 1e20 * fabs(start));
    while (fabs(start) < DBL_MAX / 2) {
        rung = apply(ladder, f, 0, start, 2 * start);
        if (isnan(rung.value))
            break;
        ladder->rungs[ladder->count++] = rung;
        seen += rung.magnitude;
        start *= 2;
        if (fabs(start) < far_enough &&
            (ladder->count < SEARCHED_RUNGS || bound_on_rest(ladder) >= DBL_EPSILON * seen))
            continue;
        if (isnan(needed))
            needed = last_hiding_place(f, start, DBL_EPSILON * seen);
        if (fabs(start) > 2 * needed)
            break;
    }
    conclude(ladder, &rung, seen);
}
