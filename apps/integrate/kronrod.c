#include "kronrod.h"

#include "kronrod_nodes.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

/* The rule resolves about this many turning points. */
enum { RESOLVED_TURNS = 18, MOST_PARTS = 8 };

/* The low edge, the nodes, and the high edge. */
struct samples {
    double x[KRONROD_EVALUATIONS], y[KRONROD_EVALUATIONS];
    bool cancels;
};

/* The nodes in rising order. */
static double node(int i)
{
    return i < NODE_PAIRS ? -node_pairs[i].x : node_pairs[POINTS - 1 - i].x;
}

static double point(double low, double high, int i)
{
    return (low / 2 + high / 2) + (high / 2 - low / 2) * node(i);
}

static void sample_with(double (*at)(double, void *), void *context, struct samples *f)
{
    for (int i = 0; i < KRONROD_EVALUATIONS; i++)
        f->y[i] = at(f->x[i], context);
}

/* An overflow need not show in the value: 1 + exp(x)/sqrt(exp(2x)) is 1 at x = 400. */
static void sample(struct integrand f, double origin, double low, double high, struct samples *out)
{
    out->cancels = false;
    out->x[0] = origin + low;
    for (int i = 0; i < POINTS; i++)
        out->x[1 + i] = origin + point(low, high, i);
    out->x[1 + POINTS] = origin + high;
    const int out_of_range = FE_OVERFLOW | FE_UNDERFLOW;
    if (fetestexcept(out_of_range) != 0) /* testing is cheaper than clearing */
        (void)feclearexcept(out_of_range);
    sample_with(f.at, f.context, out);
    if (fetestexcept(out_of_range) != 0)
        sample_with(f.scaled_at, f.context, out);
}

/* Rounding that differs from node to node shows in the rule's estimate. What does not is a loss
 * over a wide range, as where 1 + 1/x^2 is 1, so a few nodes tell: the outermost, one beside the
 * middle, which may be a hole, and the second that is not finite. */
static void resample_if_it_cancels(struct integrand f, double negligible, struct samples *out)
{
    int probes[] = {1, NODE_PAIRS - 1, POINTS, 0}, bad_points = 0;
    double typical = 0;
    for (int i = 1; i <= POINTS; i++) {
        if (isfinite(out->y[i]))
            typical += fabs(out->y[i]) / POINTS;
        else if (++bad_points == 2)
            probes[3] = i;
    }
    unsigned bits = 0;
    for (size_t i = 0; i < sizeof probes / sizeof *probes && probes[i] > 0; i++) {
        const struct probe probe = {out->x[probes[i]], out->y[probes[i]], typical, negligible};
        const unsigned here = f.bits_needed(probe, f.context);
        bits = here > bits ? here : bits;
    }
    out->cancels = bits > 0;
    if (out->cancels)
        f.precise_at(bits, out->x, out->y, KRONROD_EVALUATIONS, f.context);
}

/* Sums over [-1, 1]. */
struct sums {
    double kronrod, gauss, absolute;
    double at_low, at_high; /* the interpolating polynomial at the edges */
    double deviation;       /* the integral of |f - mean| */
    double travel;          /* the total variation */
};

static struct sums add_up(const double *f)
{
    struct sums sums = {0};
    for (int i = 0; i < NODE_PAIRS; i++) {
        const struct node_pair *pair = &node_pairs[i];
        const double left = f[i], right = f[POINTS - 1 - i];
        sums.kronrod += pair->kronrod * (left + right);
        sums.gauss += pair->gauss * (left + right);
        sums.absolute += pair->kronrod * (fabs(left) + fabs(right));
        sums.at_low += pair->near * left + pair->far * right;
        sums.at_high += pair->near * right + pair->far * left;
    }
    const double mean = sums.kronrod / 2;
    for (int i = 0; i < NODE_PAIRS - 1; i++) {
        const double left = f[i], right = f[POINTS - 1 - i];
        sums.deviation += node_pairs[i].kronrod * (fabs(left - mean) + fabs(right - mean));
        sums.travel += fabs(f[i + 1] - left) + fabs(f[POINTS - 2 - i] - right);
    }
    return sums;
}

static double mismatch(double sampled, double interpolated)
{
    return isfinite(sampled) ? fabs(sampled - interpolated) : 0;
}

/* The edges reveal a jump outside the outermost nodes, and two rules that agree by chance. */
static double disagreement(const struct samples *f, const struct sums *sums)
{
    const double edges =
        mismatch(f->y[0], sums->at_low) + mismatch(f->y[1 + POINTS], sums->at_high);
    return 2 * fabs(sums->kronrod - sums->gauss) + edges / 32;
}

/* Until the rules agree closely, their difference understates the error. This is the scaling of
 * Piessens et al. in QUADPACK, except that it is never allowed to lower the estimate. */
static double cautious(double difference, double deviation)
{
    const double share = 200 * difference < deviation ? 200 * difference / deviation : 1;
    return fmax(difference, deviation * share * sqrt(share));
}

/* The nodes crowd at the edges, so there they can tell a frequency that is several times too high
 * for the rule. */
static double turns_seen_at_edges(const double *f, const struct sums *sums)
{
    enum { GAPS = 6 };
    double travel = 0;
    for (int i = 0; i < GAPS; i++)
        travel += fabs(f[i + 1] - f[i]) + fabs(f[POINTS - 2 - i] - f[POINTS - 1 - i]);
    /* From turn to turn, a sine travels pi/2 times its `deviation`. */
    return travel / (node(GAPS) - node(0)) / (M_PI_2 * sums->deviation);
}

/* Halving wastes a rule on every level. So a fast oscillation is cut into as many parts as it
 * seems to need, and a single peak, kink or jump is cut out. */
static void plan_split(const double *f, const struct sums *sums, struct interval *out)
{
    double bends[POINTS + 2] = {0}, *bend = bends + 1, all_bends = 0;
    int turns = 0, sharpest = 1;
    for (int i = 1; i < POINTS - 1; i++) {
        turns += (f[i] > f[i - 1]) != (f[i + 1] > f[i]);
        bend[i] = fabs(f[i - 1] - 2 * f[i] + f[i + 1]);
        all_bends += bend[i];
        sharpest = bend[i] > bend[sharpest] ? i : sharpest;
    }
    double near_sharpest = 0;
    for (int i = sharpest - 2; i <= sharpest + 2; i++)
        near_sharpest += bend[i];
    if (turns <= 2 && near_sharpest > 0.8 * all_bends) {
        out->parts = 0;
        out->focus = (float)(1 + node(sharpest)) / 2;
        return;
    }
    /* A few turns that the rule cannot resolve at all are separate peaks. */
    const bool is_peaky = out->error > 0.1 * out->magnitude;
    const double parts = turns > RESOLVED_TURNS ? turns_seen_at_edges(f, sums) / RESOLVED_TURNS
                         : is_peaky             ? turns / 2.0
                                                : 2;
    out->parts = (unsigned char)fmin(fmax(ceil(parts), 2), MOST_PARTS);
}

/* One such point may be removable, as in sin(x)/x; the parts of the interval will avoid it. */
static unsigned drop_bad_points(double *f, bool *has_nan)
{
    unsigned dropped = 0;
    for (int i = 0; i < POINTS; i++) {
        if (isfinite(f[i]))
            continue;
        *has_nan |= isnan(f[i]) != 0;
        f[i] = 0;
        dropped++;
    }
    return dropped;
}

static struct interval judge(struct samples *f, double low, double high, double half_width,
                             double hidden)
{
    struct interval out = {low, high, .hidden = hidden, .parts = 2, .cancels = f->cancels};
    double *inner = f->y + 1;
    struct sums sums = add_up(inner);
    if (!isfinite(sums.absolute)) {
        const unsigned dropped = drop_bad_points(inner, &out.has_nan);
        sums = add_up(inner);
        if (dropped > 1)
            sums.kronrod = NAN;
    }
    out.magnitude = half_width * sums.absolute;
    out.noise = DBL_EPSILON * fmax(fabs(low), fabs(high)) * sums.travel / 2;
    out.value = isfinite(out.magnitude + out.noise) ? half_width * sums.kronrod : NAN;
    const double difference = disagreement(f, &sums);
    /* Rounding noise may explain why the two rules differ. It is capped, because beside a
     * singularity it is large without being the cause. */
    const double excused = fmin(out.noise, 1e-4 * half_width * sums.deviation);
    if (half_width * difference > excused + 8 * DBL_EPSILON * out.magnitude) {
        out.error = half_width * cautious(difference, sums.deviation);
        plan_split(inner, &sums, &out);
    }
    return out;
}

struct interval kronrod(struct integrand f, double low, double high, bool is_doubtful)
{
    struct samples samples;
    sample(f, 0, low, high, &samples);
    if (is_doubtful)
        resample_if_it_cancels(f, 0, &samples);
    return judge(&samples, low, high, high / 2 - low / 2,
                 is_doubtful ? f.hidden(low, high, high - low, f.context) : 0);
}

struct interval kronrod_beside(struct integrand f, double origin, double low, double high,
                               double negligible)
{
    struct samples taken;
    sample(f, origin, low, high, &taken);
    resample_if_it_cancels(f, negligible / (high - low), &taken);
    struct samples meant = taken;
    for (int i = 0; i < POINTS; i++) {
        const int before = i > 0 ? i - 1 : i, after = i < POINTS - 1 ? i + 1 : i;
        const double offset = point(low, high, i), slip = offset - ((origin + offset) - origin);
        const double run = point(low, high, after) - point(low, high, before);
        const double correction = slip / run * (taken.y[1 + after] - taken.y[1 + before]);
        if (isfinite(correction))
            meant.y[1 + i] += correction;
    }
    return judge(&meant, origin + low, origin + high, high / 2 - low / 2,
                 f.hidden(origin + low, origin + high, high - low, f.context));
}

double kronrod_bad_point(struct integrand f, const struct interval *interval)
{
    for (int i = 0; i < POINTS; i++) {
        const double x = point(interval->low, interval->high, i);
        if (!isfinite(f.scaled_at(x, f.context)))
            return x;
    }
    return point(interval->low, interval->high, NODE_PAIRS - 1);
}
