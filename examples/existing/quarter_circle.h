/* The work of these examples: ordinary OpenMP. */
#pragma once

#include <math.h>

enum { SLICES = 20, STRIPS = 500000 };

static inline double area_of_slice(int slice)
{
    const double width = 1.0 / SLICES / STRIPS;
    double area = 0;
#pragma omp parallel for reduction(+ : area)
    for (int strip = 0; strip < STRIPS; strip++) {
        const double x = (slice * STRIPS + strip + 0.5) * width;
        area += sqrt(1 - x * x) * width;
    }
    return area;
}
