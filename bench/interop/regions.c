/* usage: regions PHASES COUNT MICROSECONDS SERIAL_MS
 * An OpenMP program that knows nothing of Claims. Each phase is a serial stretch and then COUNT
 * regions, each of which takes that long on two cores. */
#include "work.h"

#include <bench.h>

int main(int argc, char **argv)
{
    const long phases = bench_argument(argc, argv, 1), count = bench_argument(argc, argv, 2);
    const long region_us = bench_argument(argc, argv, 3), serial_ms = bench_argument(argc, argv, 4);
    double answer = 0;
    for (long phase = 0; phase < phases; phase++) {
        for (long i = 0; i < 1000 * serial_ms; i++)
            answer += microsecond_of_work(i);
        for (long i = 0; i < count; i++)
            answer += parallel_work(2 * region_us);
    }
    bench_report("answer", answer);
    return 0;
}
