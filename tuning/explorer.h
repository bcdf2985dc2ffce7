/* When to try which size, and what the units so far say each size costs. It reads no clock.
 *
 * Only ratios between sizes matter. While the size stays, every cost follows the drift of its
 * units, so that the next size is compared with the present and not with the past. */
#pragma once

#include "tuning/scaling.h"

#include <stdbool.h>

enum { MOST_POINTS = 12, WINDOW = 5 };

struct work_unit {
    unsigned cores;
    double work;
    double seconds;
    double resizing; /* seconds before those */
};

struct explorer {
    double overhead;

    struct scaling_point points[MOST_POINTS]; /* in rising order of cores */
    unsigned point_count;
    unsigned version; /* changes with the ratios between the points */

    /* The units since the size last changed. The first pays for the move, and is left out. */
    unsigned cores, sample_count;
    double samples[WINDOW];
    bool is_measured;
    double cost, phase_cost; /* now, and when the phase was last known to be the same */

    /* A trial begins when the losses of the earlier ones are paid for, and enough units have
     * passed. */
    double trial_losses; /* in seconds of units */
    unsigned units_until_trial;
    unsigned backoff; /* multiplies both, while trials find nothing new */
    unsigned turn;

    unsigned trial; /* the size to ask for, or 0 */
    unsigned trial_units, base_cores;
    double base_cost;
    bool is_returning;
};

void explorer_init(struct explorer *explorer, double overhead, double warm_up);

/* Before a unit: the size to try in it, within the limits, or 0. */
unsigned explorer_plan(struct explorer *explorer, unsigned least, unsigned most);

void explorer_record(struct explorer *explorer, struct work_unit unit);
