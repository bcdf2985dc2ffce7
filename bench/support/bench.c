#include "bench.h"

#include <errno.h>
#include <hwloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double bench_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void bench_report(const char *name, double value)
{
    printf("%s %.17g\n", name, value);
    (void)fflush(stdout);
}

static int rising(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_quantile(double *samples, size_t count, double fraction)
{
    bench_require(count > 0, "there are no samples");
    qsort(samples, count, sizeof *samples, rising);
    const size_t index = (size_t)(fraction * (double)count);
    return samples[index < count ? index : count - 1];
}

static double time_batch(void (*batch)(long count), long count)
{
    const double start = bench_now();
    batch(count);
    return bench_now() - start;
}

double bench_nanoseconds_each(void (*batch)(long count))
{
    enum { BATCHES = 25 };
    const double batch_seconds = 0.002;
    batch(16);
    long count = 16;
    /* One slow batch may be a hiccup. */
    for (int slow = 0; slow < 2;) {
        slow = time_batch(batch, count) < batch_seconds ? 0 : slow + 1;
        count += slow == 0 ? count / 2 : 0;
    }
    double samples[BATCHES];
    for (size_t i = 0; i < BATCHES; i++)
        samples[i] = time_batch(batch, count);
    return 1e9 * bench_quantile(samples, BATCHES, 0.5) / (double)count;
}

double bench_call_nanoseconds(void (*batch)(long count))
{
    enum { LEAST_SAMPLES = 3, MOST_SAMPLES = 15 };
    const double least_sample_seconds = 200e-6, enough_seconds = 0.01;
    const char *name = getenv("BENCH_CLOCK");
    const clockid_t clock =
        name != NULL && strcmp(name, "cpu") == 0 ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
    double samples[MOST_SAMPLES], spent = 0;
    size_t done = 0;
    batch(1);
    for (long count = 1; done < LEAST_SAMPLES || (done < MOST_SAMPLES && spent < enough_seconds);) {
        const double start = read_clock(clock);
        batch(count);
        const double seconds = read_clock(clock) - start;
        if (seconds < least_sample_seconds) {
            count *= 4;
            continue;
        }
        samples[done++] = 1e9 * seconds / (double)count;
        spent += seconds;
    }
    return bench_quantile(samples, done, 0.5);
}

/* Not getrusage(), whose peak survives exec and so starts at the harness's own. */
double bench_peak_mib(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    bench_require(status != NULL, "/proc/self/status cannot be read");
    char line[256];
    double kib = 0;
    while (kib == 0 && fgets(line, sizeof line, status) != NULL)
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kib = strtod(line + strlen("VmHWM:"), NULL);
    (void)fclose(status);
    bench_require(kib > 0, "/proc/self/status has no VmHWM");
    return kib / 1024;
}

static hwloc_topology_t topology;

static void load_topology(void)
{
    const unsigned long flags =
        HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING;
    bench_require(hwloc_topology_init(&topology) == 0 &&
                      hwloc_topology_set_flags(topology, flags) == 0 &&
                      hwloc_topology_load(topology) == 0,
                  "hwloc cannot read this machine");
}

static void bind_to_cores(unsigned begin, unsigned end)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_topology);
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    for (unsigned nth = begin; nth < end; nth++) {
        const struct hwloc_obj *core = hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, nth);
        bench_require(core != NULL && cpus != NULL &&
                          hwloc_bitmap_or(cpus, cpus, core->cpuset) == 0,
                      "there are too few cores");
    }
    bench_require(hwloc_set_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) == 0, "pinning failed");
    hwloc_bitmap_free(cpus);
}

void bench_pin(unsigned nth)
{
    bind_to_cores(nth, nth + 1);
}

void bench_keep_cores(unsigned count)
{
    bind_to_cores(0, count);
}

long bench_argument(int argc, char **argv, int index)
{
    bench_require(index < argc, "an argument is missing; see rows.py beside this program's source");
    char *end;
    const long value = strtol(argv[index], &end, 10);
    bench_require(end != argv[index] && *end == '\0', "an argument is not a whole number");
    return value;
}

void bench_fail(const char *why)
{
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, why);
    _Exit(EXIT_FAILURE);
}
