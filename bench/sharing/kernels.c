/* usage: kernels-RUNTIME stencil|foreground|background LENGTH */
#include "kernels.h"

#include <bench.h>
#include <stdlib.h>
#include <string.h>

/* On a core of about 3 GHz, half a sweep takes 20 us and a phase 2 ms. */
enum { COLUMNS = 256, PHASE = 2000, CHAIN = 600 };

static double grids[2][STENCIL_ROWS + 2][COLUMNS + 2];

/* The grids fit one core's cache, and each point waits for the one before it. So a sweep takes the
 * same time however it is shared out, and whatever runs on a sibling thread. */
void sweep_rows(long step, size_t begin, size_t end)
{
    double(*old)[COLUMNS + 2] = grids[step % 2], (*new)[COLUMNS + 2] = grids[1 - step % 2];
    for (size_t i = begin + 1; i <= end; i++)
        for (size_t j = 1; j <= COLUMNS; j++)
            new[i][j] = 0.25 * (old[i - 1][j] + old[i + 1][j] + old[i][j + 1] + 4 + new[i][j - 1]);
}

void crunch(size_t begin, size_t end, void *results)
{
    double *values = results;
    for (size_t i = begin; i < end; i++) {
        double value = values[i];
        for (int link = 0; link < CHAIN; link++)
            value = 0.999999 * value + 1;
        values[i] = value;
    }
}

static void report_sum(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    bench_report("answer", sum);
}

static void stencil(void *steps)
{
    parallel_sweeps(*(long *)steps);
    report_sum(grids[0][STENCIL_ROWS / 2], COLUMNS);
}

/* On two cores, each round is one serial phase and one parallel phase: three phases of work. */
static void foreground(void *rounds)
{
    static double results[2 * PHASE];
    for (long round = 0; round < *(long *)rounds; round++) {
        crunch(0, PHASE, results);
        parallel_crunch((size_t)2 * PHASE, results);
    }
    report_sum(results, (size_t)2 * PHASE);
}

static void background(void *phases)
{
    const size_t count = (size_t) * (long *)phases * PHASE;
    double *results = calloc(count, sizeof *results);
    bench_require(results != NULL, "out of memory");
    parallel_crunch(count, results);
    report_sum(results, count);
    free(results);
}

int main(int argc, char **argv)
{
    long length = bench_argument(argc, argv, 2);
    if (strcmp(argv[1], "stencil") == 0)
        run_as(STENCIL, stencil, &length);
    else if (strcmp(argv[1], "foreground") == 0)
        run_as(FOREGROUND, foreground, &length);
    else
        run_as(BACKGROUND, background, &length);
    return 0;
}
