/* usage: tasks-RUNTIME WORKLOAD CORES [whole]
 * The cost is what the runtime adds to one activity: (cores x time - serial time) / activities.
 * With `whole`, the serial time is not taken off. */
#include "tasks.h"

#include <bench.h>
#include <string.h>

struct options {
    enum workload workload;
    int cores;
    bool whole;
};

static enum workload workload_named(const char *name)
{
    if (strcmp(name, "fib") == 0)
        return FIB;
    if (strcmp(name, "queens") == 0)
        return QUEENS;
    if (strcmp(name, "walks") == 0)
        return WALKS;
    if (strcmp(name, "ranges") == 0)
        return RANGES;
    bench_require(strcmp(name, "tree") == 0, "the workload is fib, queens, tree, walks or ranges");
    return TREE;
}

static double time_run(struct tally (*run)(enum workload), enum workload workload,
                       struct tally expected)
{
    const double start = bench_now();
    const struct tally tally = run(workload);
    const double seconds = bench_now() - start;
    bench_require(tally.answer == expected.answer && tally.activities == expected.activities,
                  "the result differs from the serial one");
    return seconds;
}

static void measure(void *arg)
{
    enum { MOST_SAMPLES = 64 };
    const struct options *options = arg;
    const struct tally expected = run_serial(options->workload);
    time_run(run_parallel, options->workload, expected);

    double serial[MOST_SAMPLES], parallel[MOST_SAMPLES];
    size_t count = 0;
    for (const double end = bench_now() + 0.08; count < MOST_SAMPLES && bench_now() < end;
         count++) {
        parallel[count] = time_run(run_parallel, options->workload, expected);
        serial[count] = time_run(run_serial, options->workload, expected);
    }
    const double added = options->cores * bench_quantile(parallel, count, 0.5) -
                         (options->whole ? 0 : bench_quantile(serial, count, 0.5));
    bench_report("cost", 1e9 * added / (double)expected.activities);
    bench_report("activities", (double)expected.activities);
    bench_report("answer", (double)expected.answer);
}

int main(int argc, char **argv)
{
    const int cores = (int)bench_argument(argc, argv, 2);
    with_cores(cores, measure, &(struct options){workload_named(argv[1]), cores, argc > 3});
    return 0;
}
