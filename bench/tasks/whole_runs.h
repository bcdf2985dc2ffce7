/* For rows that time a whole computation. */
#pragma once

#include <bench.h>

/* Report the median of a few runs in milliseconds, after one to warm up. `run` gives its seconds.
 */
static inline void report_runs(double (*run)(void))
{
    enum { RUNS = 3 };
    double seconds[RUNS];
    run();
    for (int i = 0; i < RUNS; i++)
        seconds[i] = run();
    bench_report("cost", 1e3 * bench_quantile(seconds, RUNS, 0.5));
}
