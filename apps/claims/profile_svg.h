/* A command's times on several numbers of cores, and their plot. */
#pragma once

#include "tuning/scaling.h"

#include <stdio.h>

enum { MOST_SIZES = 64 };

struct speed_profile {
    char **command;
    unsigned count;
    struct scaling_point points[MOST_SIZES]; /* median seconds, from 1 core up */
};

static inline double profile_speedup(const struct speed_profile *profile, unsigned index)
{
    return profile->points[0].cost / profile->points[index].cost;
}

void profile_draw(const struct speed_profile *profile, FILE *svg);
