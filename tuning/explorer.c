#include "tuning/explorer.h"

#include <math.h>
#include <string.h>

enum {
    UNITS_BEFORE_FIRST_TRIAL = 16,
    UNITS_BETWEEN_TRIALS = 8,
    MOST_BACKOFF = 4,
    SHORT_WINDOW = 3,   /* is enough for a cost that was expected */
    UNITS_TO_WAIT = 4,  /* for the manager to grant a trial */
    LONGEST_TRIAL = 16, /* while the size keeps changing */
};

/* Factors. Sizes that near each other count as one, since noise would outweigh their difference. */
static const double SURPRISE = 1.2, NEW_PHASE = 1.3, SAME_SIZE = 1.12;

void explorer_init(struct explorer *explorer, double overhead, double warm_up)
{
    *explorer = (struct explorer){.overhead = overhead,
                                  .trial_losses = warm_up,
                                  .units_until_trial = UNITS_BEFORE_FIRST_TRIAL,
                                  .backoff = 1};
}

static double factor_between(double a, double b)
{
    return a > b ? a / b : b / a;
}

static double median(const double *samples, unsigned count)
{
    double sorted[WINDOW] = {0};
    for (unsigned i = 0; i < count; i++) {
        unsigned slot = i;
        for (; slot > 0 && sorted[slot - 1] > samples[i]; slot--)
            sorted[slot] = sorted[slot - 1];
        sorted[slot] = samples[i];
    }
    return sorted[count / 2];
}

static void remove_point(struct explorer *explorer, unsigned index)
{
    struct scaling_point *point = &explorer->points[index];
    memmove(point, point + 1, (--explorer->point_count - index) * sizeof *point);
}

static void set_point(struct explorer *explorer, struct scaling_point point)
{
    struct scaling_point *points = explorer->points;
    for (unsigned i = explorer->point_count; i-- > 0;)
        if (factor_between(points[i].cores, point.cores) < SAME_SIZE)
            remove_point(explorer, i);
    if (explorer->point_count == MOST_POINTS)
        remove_point(explorer, points[MOST_POINTS / 2].cores < point.cores ? 0 : MOST_POINTS - 1);
    unsigned slot = explorer->point_count++;
    for (; slot > 0 && points[slot - 1].cores > point.cores; slot--)
        points[slot] = points[slot - 1];
    points[slot] = point;
    explorer->version++;
}

static bool has_point(const struct explorer *explorer, unsigned cores)
{
    for (unsigned i = 0; i < explorer->point_count; i++)
        if (explorer->points[i].cores == cores)
            return true;
    return false;
}

/* The first cost measured since the size changed. If it confirms an earlier measurement of that
 * size, the two are averaged. */
static void measure(struct explorer *explorer)
{
    const double cost = median(explorer->samples, explorer->sample_count);
    double expected = INFINITY;
    if (explorer->point_count > 1) {
        const struct scaling scaling = scaling_fit(explorer->points, explorer->point_count);
        expected = scaling_cost(&scaling, explorer->cores);
    }
    const bool is_news = factor_between(cost, expected) > SURPRISE;
    if (is_news && explorer->sample_count < WINDOW)
        return;
    if (is_news)
        explorer->backoff = 1;
    else if (explorer->trial != 0 && explorer->backoff < MOST_BACKOFF)
        explorer->backoff *= 2;
    const bool confirms = !is_news && has_point(explorer, explorer->cores);
    explorer->cost = explorer->phase_cost = confirms ? sqrt(cost * expected) : cost;
    set_point(explorer, (struct scaling_point){explorer->cores, explorer->cost});
    explorer->is_measured = true;
    explorer->sample_count = 0;
}

/* In a new phase, what was measured at other sizes no longer holds. */
static void follow_drift(struct explorer *explorer)
{
    const double cost = median(explorer->samples, WINDOW);
    explorer->sample_count = 0;
    if (factor_between(cost, explorer->phase_cost) > NEW_PHASE) {
        explorer->point_count = explorer->turn = 0;
        explorer->backoff = 1;
        explorer->cost = explorer->phase_cost = cost;
        set_point(explorer, (struct scaling_point){explorer->cores, cost});
        return;
    }
    const double drift = sqrt(cost / explorer->cost);
    explorer->cost *= drift;
    for (unsigned i = 0; i < explorer->point_count; i++)
        explorer->points[i].cost *= drift;
}

static void take_sample(struct explorer *explorer, struct work_unit unit)
{
    if (unit.cores != explorer->cores) {
        explorer->cores = unit.cores;
        explorer->sample_count = 0;
        explorer->is_measured = false;
        return;
    }
    explorer->samples[explorer->sample_count++] = unit.seconds / unit.work;
    if (explorer->is_measured && explorer->sample_count == WINDOW)
        follow_drift(explorer);
    else if (!explorer->is_measured && explorer->sample_count >= SHORT_WINDOW &&
             explorer->sample_count % 2 == 1)
        measure(explorer);
}

static void keep_accounts(struct explorer *explorer, struct work_unit unit)
{
    if (explorer->trial != 0 || explorer->is_returning) {
        const double lost = unit.resizing + unit.seconds - unit.work * explorer->base_cost;
        explorer->trial_losses += lost / explorer->overhead;
    } else {
        explorer->trial_losses = fmax(explorer->trial_losses - unit.seconds / explorer->backoff, 0);
        explorer->units_until_trial -= explorer->units_until_trial > 0;
    }
    explorer->is_returning = false;
}

static void end_trial(struct explorer *explorer)
{
    explorer->trial = 0;
    explorer->is_returning = true;
    explorer->units_until_trial = UNITS_BETWEEN_TRIALS * explorer->backoff;
}

void explorer_record(struct explorer *explorer, struct work_unit unit)
{
    keep_accounts(explorer, unit);
    take_sample(explorer, unit);
    if (explorer->trial == 0)
        return;
    const unsigned units = ++explorer->trial_units;
    const bool was_denied = unit.cores == explorer->base_cores && units >= UNITS_TO_WAIT;
    if (was_denied && explorer->backoff < MOST_BACKOFF)
        explorer->backoff *= 2;
    if (was_denied || units == LONGEST_TRIAL ||
        (unit.cores != explorer->base_cores && explorer->is_measured))
        end_trial(explorer);
}

/* No trial is further off than a factor of 2, which bounds what it can lose. Sizes beyond are
 * reached by following the fitted curve. */
static unsigned next_trial(struct explorer *explorer, unsigned least, unsigned most)
{
    static const double FACTORS[] = {0.5, 2, 0.75, 1.33};
    enum { COUNT = sizeof FACTORS / sizeof *FACTORS };
    for (unsigned tried = 0; tried < COUNT; tried++) {
        const double wanted = round(explorer->cores * FACTORS[explorer->turn++ % COUNT]);
        const double size = fmin(fmax(wanted, least), most);
        const double factor = factor_between(size, explorer->cores);
        if (factor >= SAME_SIZE && factor <= 2)
            return (unsigned)size;
    }
    return 0;
}

unsigned explorer_plan(struct explorer *explorer, unsigned least, unsigned most)
{
    if (explorer->trial != 0 || explorer->trial_losses > 0 || explorer->units_until_trial > 0 ||
        !explorer->is_measured)
        return explorer->trial;
    explorer->trial = next_trial(explorer, least, most);
    explorer->trial_units = 0;
    explorer->base_cores = explorer->cores;
    explorer->base_cost = explorer->cost;
    explorer->units_until_trial = UNITS_BETWEEN_TRIALS;
    return explorer->trial;
}
