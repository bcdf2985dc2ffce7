#include "approach.h"

#include <float.h>
#include <math.h>

enum {
    /* Towards infinity, the rule is applied at least so often before its sums may end the search.
     */
    SEARCHED_PIECES = 64,
    /* An extrapolation of order n removes n geometric series. */
    HIGHEST_ORDER = 6,
    /* How many extrapolations in a row must agree. */
    RUN = 4,
};

/* The factor by which the pieces before number `count` shrink, on average over a few. */
static double decay(const struct end_approach *approach, size_t count)
{
    if (count < 2)
        return 1;
    const size_t span = count > 8 ? 8 : count - 1;
    const double last = approach->pieces[count - 1].magnitude;
    return last == 0 ? 0
                     : pow(last / approach->pieces[count - 1 - span].magnitude, 1 / (double)span);
}

/* A series that shrinks so adds up to its first term times this, with a margin. */
static double series_factor(double ratio)
{
    return ratio < 1 - 1e-5 ? 2 / (1 - ratio) : INFINITY;
}

/* Pieces that shrink ever more slowly, as those of 1/(x log x) do, are no geometric series. */
static bool is_slowing_down(const struct end_approach *approach)
{
    const double late = decay(approach, approach->count),
                 early = decay(approach, approach->count / 2);
    return late > 0.94 && 1 - late < 0.7 * (1 - early);
}

static double bound_on_rest(const struct end_approach *approach)
{
    const double factor = series_factor(decay(approach, approach->count));
    return isinf(factor) ? factor : factor * approach->pieces[approach->count - 1].magnitude;
}

/* An estimate of the integral beyond the last piece, from the pieces before number `count`. */
struct guess {
    long double beyond;
    double error;
    double noise;
    size_t count;
};

/* Wynn's epsilon algorithm: turn column n - 1, in `older`, into column n + 1. Entry k of a column
 * depends on the pieces before number k only. */
static void next_column(long double *older, const long double *newer, size_t count)
{
    for (size_t k = count; k > 0; k--)
        older[k] = older[k - 1] + 1 / (newer[k] - newer[k - 1]);
    older[0] = NAN;
}

/* Replace each guess with that of this column, if the column is steadier there. */
static void improve_guesses(const struct end_approach *approach, const long double *column,
                            size_t order, struct guess *guesses)
{
    for (size_t k = 2 * order + RUN - 1; k <= approach->count; k++) {
        long double spread = 0;
        for (size_t back = 1; back < RUN; back++)
            spread += fabsl(column[k] - column[k - back]);
        const struct interval *last = &approach->pieces[k - 1];
        const double factor = series_factor(decay(approach, k));
        const double error =
            factor * ((double)spread + last->error + DBL_EPSILON * last->magnitude);
        if (error < guesses[k].error)
            guesses[k] = (struct guess){column[k], error, factor * factor * last->noise, k};
    }
}

/* Far from its end, 1/sqrt(x + 1e-12) passes for 1/sqrt(x). So a guess is only as good as its
 * agreement with all the later ones, given their own errors. */
static struct guess best_guess(const struct end_approach *approach, const struct guess *guesses,
                               size_t fewest)
{
    const struct interval *pieces = approach->pieces;
    struct guess best = {.error = approach->rest_error, .count = approach->count};
    long double least = -best.error, most = best.error;
    for (size_t k = approach->count; k >= fewest; k--) {
        struct guess guess = guesses[k];
        if (isinf(guess.error))
            continue;
        const double leeway = 4 * guess.error + guess.noise;
        guess.error += 2 * (double)fmaxl(0, fmaxl(least - guess.beyond, guess.beyond - most));
        /* The pieces that are kept bring their own noise, which grows towards the end. */
        if (guess.error + pieces[k - 1].noise < best.error + pieces[best.count - 1].noise)
            best = guess;
        least = fmaxl(least, guess.beyond - leeway);
        most = fminl(most, guess.beyond + leeway);
    }
    return best;
}

/* A piece that may hide more than `negligible` must stay, so that it can be split. */
static size_t fewest_pieces(const struct end_approach *approach, double negligible)
{
    size_t count = approach->count;
    while (count > 1 && approach->pieces[count - 1].hidden <= negligible)
        count--;
    return count;
}

/* Keep the pieces up to the best guess, which stands for all the others. */
static void extrapolate(struct end_approach *approach, double negligible)
{
    const size_t count = approach->count;
    long double even[MOST_PIECES + 1], odd[MOST_PIECES + 1] = {0};
    struct guess guesses[MOST_PIECES + 1];
    /* Partial sums less the sum of all, so that the small ones keep their digits. */
    even[count] = 0;
    for (size_t k = count; k > 0; k--) {
        even[k - 1] = even[k] - approach->pieces[k - 1].value;
        guesses[k] = (struct guess){.error = INFINITY};
    }
    for (size_t order = 1; order <= HIGHEST_ORDER; order++) {
        next_column(odd, even, count);
        next_column(even, odd, count);
        improve_guesses(approach, even, order, guesses);
    }
    struct guess best = best_guess(approach, guesses, fewest_pieces(approach, negligible));
    for (size_t k = count; k > best.count; k--) {
        best.beyond += approach->pieces[k - 1].value;
        best.error += approach->pieces[k - 1].hidden;
    }
    approach->count = best.count;
    approach->rest = (double)best.beyond;
    approach->rest_error = best.error;
}

/* End the approach before the piece `next`, whose value may be too large even for a scaled number.
 * That is no error if the rest is negligible, or if the earlier pieces lead up to that infinity. */
static void conclude(struct end_approach *approach, const struct interval *next, double seen)
{
    approach->rest_error = bound_on_rest(approach);
    const bool negligible = (seen > 0 || approach->count >= SEARCHED_PIECES) &&
                            approach->rest_error <= 1e3 * DBL_EPSILON * seen;
    if (isnan(next->value) && (next->has_nan || (!negligible && approach->count < 2))) {
        approach->pieces[approach->count++] = *next;
        approach->rest_error = 0;
    } else if (!negligible && is_slowing_down(approach)) {
        approach->rest_error = INFINITY;
    } else if (isfinite(approach->rest_error)) {
        extrapolate(approach, DBL_EPSILON * seen);
    }
}

static struct interval apply(struct end_approach *approach, struct integrand f, double origin,
                             double from, double to, double seen)
{
    approach->rules++;
    return kronrod_beside(f, origin, fmin(from, to), fmax(from, to), DBL_EPSILON * seen);
}

static void start_approach(struct end_approach *approach)
{
    approach->count = approach->rules = 0;
    approach->rest = approach->rest_error = 0;
}

/* Whether plain splitting can take over. */
static bool is_smooth(const struct interval *rest, double tolerance)
{
    return !isnan(rest->value) && rest->hidden <= rest->magnitude &&
           rest->error <= tolerance * rest->magnitude &&
           rest->error + rest->noise <= 1e-9 * rest->magnitude;
}

static long double sum_of(const struct end_approach *approach)
{
    long double sum = approach->rest;
    for (size_t i = 0; i < approach->count; i++)
        sum += approach->pieces[i].value;
    return sum;
}

/* Pieces that halve with their width lead up to no pole. */
static bool shows_no_pole(const struct end_approach *approach)
{
    return decay(approach, approach->count) < 0.505;
}

/* How much f changes on the way to `end` from the next double on one side, without `end` itself. */
static double change_beside(struct integrand f, double end, double side)
{
    const double next = nextafter(end, side);
    return fabs(f.scaled_at(next, f.context) - f.limit_at(end, next, f.context));
}

static double hidden_beside(struct integrand f, double end, double reach)
{
    const double near = end + reach / 256, far = end + reach;
    const double peak = f.hidden(fmin(near, far), fmax(near, far), fabs(reach), f.context);
    return isfinite(peak) ? peak : 0;
}

/* What the rule cannot see in the last `reach` before the end: a peak between its nodes, and where
 * a jump lies, which rounding blurs over two doubles. The nodes see each of the first few. */
static double unseen_beside(struct integrand f, double end, double reach, double seen)
{
    const double next = nextafter(end, end + reach), gap = fabs(next - end);
    double jump = gap * fabs(f.scaled_at(next, f.context) - f.scaled_at(end, f.context));
    /* One that lies exactly at the end, as those of floor(x) do, is not blurred. */
    if (isfinite(jump) && jump > DBL_EPSILON * seen &&
        change_beside(f, end, end - reach) < jump / gap / 1024)
        jump = fmin(jump, gap * change_beside(f, end, end + reach));
    return (isfinite(jump) ? 2 * jump : 0) + hidden_beside(f, end, reach);
}

/* How much more f changes from `offset` to twice that than from there to four times that. It is the
 * same for every offset from a pole, be that a power or a logarithm. */
static double steepening(struct integrand f, double end, double offset)
{
    enum { BITS = 256 };
    const double x[] = {end + offset, end + 2 * offset, end + 4 * offset};
    double y[3];
    f.precise_at(BITS, x, y, 3, f.context);
    return (y[0] - y[1]) / (y[1] - y[2]);
}

/* Whether what passes for a pole is cut off in the last `reach`, or lies beyond the end, as that of
 * 1/sqrt(x - 1 + 1e-14) does. The rounding of the end may put a true one a double or two away. */
static bool departs_from_pole(struct integrand f, double end, double reach)
{
    if (!isnormal(end))
        return false;
    /* A pole that does lie at the end may change its shape, but must hide no jump or peak. */
    if (!isfinite(f.scaled_at(end, f.context)))
        return hidden_beside(f, end, reach) > 0;
    const double far = steepening(f, end, reach), nearest = ldexp(4 * DBL_EPSILON, ilogb(end));
    /* One that oscillates, as cos(log(x - 1)) makes it, has no steady shape to compare. */
    if (!(fabs(steepening(f, end, 2 * reach) / far - 1) < 0.25))
        return false;
    for (int halvings = 1; ldexp(fabs(reach), -halvings) >= nearest; halvings++)
        if (!(steepening(f, end, ldexp(reach, -halvings)) / far > 0.75))
            return true;
    return false;
}

/* The pieces tell what lies beyond them only at a pole. Elsewhere a jump or a peak may lie in the
 * `rest`, so the extrapolation must agree with the rule there. */
static void conclude_at_last_doubles(struct end_approach *approach, struct integrand f, double end,
                                     const struct interval *rest, double seen)
{
    const long double by_rule = sum_of(approach) + rest->value;
    const double reach = (rest->low - end) + (rest->high - end);
    const bool had_no_pole = shows_no_pole(approach);
    conclude(approach, rest, seen);
    /* The foot of a peak passes for a pole, but only in pieces that the extrapolation drops. */
    if (had_no_pole || (shows_no_pole(approach) && isfinite(f.scaled_at(end, f.context))) ||
        departs_from_pole(f, end, reach))
        approach->rest_error +=
            2 * (double)fabsl(sum_of(approach) - by_rule) + unseen_beside(f, end, reach, seen);
}

void approach_to_point(struct end_approach *approach, struct integrand f, double end, double reach,
                       double tolerance)
{
    const double at_end = f.scaled_at(end, f.context);
    /* Stop short of a pole before its values overflow. A finite end is approached further, because
     * 1/x from 1e-300 only levels off that close. */
    const double least = isfinite(at_end) ? DBL_MIN : 1e-290;
    /* Among fewer doubles, the outermost node would be rounded onto the end. */
    const double finest = fmax(2048 * fabs(nextafter(end, copysign(INFINITY, reach)) - end), least);
    /* A pole, however faint, may decide whether the integral exists. */
    if (isinf(at_end))
        tolerance = 0;
    struct interval piece = {0};
    double seen = 0;
    start_approach(approach);
    for (;; reach /= 2) {
        const struct interval rest = apply(approach, f, end, 0, reach, seen);
        const bool is_last = fabs(reach) < 2 * finest;
        if (is_smooth(&rest, tolerance) || (is_last && approach->count < 2)) {
            approach->pieces[approach->count++] = rest;
            return;
        }
        if (is_last && !isnan(rest.value)) {
            conclude_at_last_doubles(approach, f, end, &rest, seen);
            return;
        }
        if (is_last || rest.magnitude + rest.error + rest.hidden + bound_on_rest(approach) <
                           DBL_EPSILON * seen)
            break;
        piece = apply(approach, f, end, reach / 2, reach, seen);
        if (isnan(piece.value))
            break;
        approach->pieces[approach->count++] = piece;
        seen += piece.magnitude;
    }
    conclude(approach, &piece, seen);
}

/* The size of x out to which the expression may hide more than `negligible`, or 0. The rule is not
 * applied out there, so a term counts as resolved only if it is much smoother than the rule needs.
 */
static double farthest_unresolved(struct integrand f, double start, double negligible)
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

void approach_to_infinity(struct end_approach *approach, struct integrand f, double start)
{
    struct interval piece = {0};
    double seen = 0, needed = NAN;
    start_approach(approach);
    /* A power of x has shown its decay by this point. A tail that is still not negligible there
     * converges too slowly. */
    const double far_enough = fmax(1e75, 1e20 * fabs(start));
    while (fabs(start) < DBL_MAX / 2) {
        piece = apply(approach, f, 0, start, 2 * start, seen);
        if (isnan(piece.value))
            break;
        approach->pieces[approach->count++] = piece;
        seen += piece.magnitude;
        start *= 2;
        if (fabs(start) < far_enough &&
            (approach->count < SEARCHED_PIECES || bound_on_rest(approach) >= DBL_EPSILON * seen))
            continue;
        if (isnan(needed))
            needed = farthest_unresolved(f, start, DBL_EPSILON * seen);
        if (fabs(start) > 2 * needed)
            break;
    }
    conclude(approach, &piece, seen);
}
