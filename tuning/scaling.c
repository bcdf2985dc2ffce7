#include "tuning/scaling.h"

#include "constraints/normal_form.h"

#include <math.h>

enum { DIVIDED = 1, SERIAL = 2, COORDINATION = 4 };

/* The law is not believed to have its best size further below the measurements than this. */
enum { TRUSTED_FACTOR = 4 };

static double term(unsigned index, double cores)
{
    return index == 0 ? 1 / cores : index == 1 ? 1 : cores;
}

static double law(const double *factors, double cores)
{
    double cost = 0;
    for (unsigned i = 0; i < SCALING_TERMS; i++)
        cost += factors[i] * term(i, cores);
    return cost;
}

/* Least squares of the relative error, in the chosen terms alone. False if one comes out negative.
 * The normal equations are positive definite, so they need no pivoting. */
static bool fit_terms(const struct scaling *scaling, unsigned chosen, double *factors)
{
    double rows[SCALING_TERMS][SCALING_TERMS + 1] = {0};
    for (unsigned i = 0; i < SCALING_TERMS; i++) {
        rows[i][i] = chosen >> i & 1 ? 0 : 1;
        for (size_t p = 0; chosen >> i & 1 && p < scaling->count; p++) {
            const struct scaling_point *point = &scaling->points[p];
            const double weighed = term(i, point->cores) / point->cost;
            for (unsigned j = 0; j < SCALING_TERMS; j++)
                rows[i][j] += chosen >> j & 1 ? weighed * term(j, point->cores) / point->cost : 0;
            rows[i][SCALING_TERMS] += weighed;
        }
    }
    for (unsigned pivot = 0; pivot < SCALING_TERMS; pivot++) {
        for (unsigned i = 0; i < SCALING_TERMS; i++) {
            const double multiple = i == pivot ? 0 : rows[i][pivot] / rows[pivot][pivot];
            for (unsigned j = 0; j <= SCALING_TERMS; j++)
                rows[i][j] -= multiple * rows[pivot][j];
        }
    }
    bool is_valid = true;
    for (unsigned i = 0; i < SCALING_TERMS; i++) {
        factors[i] = rows[i][SCALING_TERMS] / rows[i][i];
        is_valid &= factors[i] >= 0 && isfinite(factors[i]);
    }
    return is_valid;
}

static double misfit(const struct scaling *scaling, const double *factors)
{
    double sum = 0;
    for (size_t p = 0; p < scaling->count; p++) {
        const double error = law(factors, scaling->points[p].cores) / scaling->points[p].cost - 1;
        sum += error * error;
    }
    return sum;
}

struct scaling scaling_fit(const struct scaling_point *points, size_t count)
{
    /* Of laws that fit equally well, the earlier is the more hopeful. */
    static const unsigned LAWS[] = {
        DIVIDED,      DIVIDED | SERIAL,      DIVIDED | COORDINATION,          SERIAL,
        COORDINATION, SERIAL | COORDINATION, DIVIDED | SERIAL | COORDINATION,
    };
    struct scaling best = {.points = points, .count = count}, tried = best;
    double least = INFINITY;
    for (size_t i = 0; i < sizeof LAWS / sizeof *LAWS; i++) {
        if ((size_t)__builtin_popcount(LAWS[i]) > count ||
            !fit_terms(&tried, LAWS[i], tried.factors))
            continue;
        const double error = misfit(&tried, tried.factors);
        if (error < least - 1e-9) {
            least = error;
            best = tried;
        }
    }
    return best;
}

static double bend_at(const struct scaling *scaling, const struct scaling_point *point)
{
    return point->cost / law(scaling->factors, point->cores);
}

double scaling_cost(const struct scaling *scaling, unsigned cores)
{
    const struct scaling_point *first = scaling->points, *last = first + scaling->count - 1;
    const double trusted = (double)first->cores / TRUSTED_FACTOR;
    if (cores < trusted && scaling->factors[2] * trusted * trusted >= scaling->factors[0])
        return law(scaling->factors, trusted) * bend_at(scaling, first) * sqrt(trusted / cores);

    const double cost = law(scaling->factors, cores);
    if (cores <= first->cores || cores >= last->cores)
        return cost * bend_at(scaling, cores <= first->cores ? first : last);
    const struct scaling_point *below = first;
    while (below[1].cores < cores)
        below++;
    const double along =
        log((double)cores / below->cores) / log((double)below[1].cores / below->cores);
    return cost * pow(bend_at(scaling, below), 1 - along) * pow(bend_at(scaling, below + 1), along);
}

/* The steps are rounded, not the points, so that a concave curve stays so: the policy is exact on
 * those. */
unsigned scaling_curve(const struct scaling *scaling, unsigned most, unsigned *percent)
{
    const double alone = scaling_cost(scaling, 1);
    double exact = 100, rounded = 100;
    unsigned fastest = 1;
    for (unsigned cores = 1; cores <= most; cores++) {
        const double next = 100 * alone / scaling_cost(scaling, cores);
        rounded += round(next - exact);
        exact = next;
        percent[cores - 1] = (unsigned)fmin(fmax(rounded, 1), CONSTRAINT_MAX_SPEEDUP);
        if (percent[cores - 1] > percent[fastest - 1])
            fastest = cores;
    }
    return fastest;
}
