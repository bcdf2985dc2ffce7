#pragma once

#include "bench.h"

enum { UNITS = 3000 };

/* Work of a known length. */
static inline void spin(double seconds)
{
    for (const double end = bench_now() + seconds; bench_now() < end;)
        continue;
}
