/* usage: bare-fib CORES
 * Nanoseconds of cores x time for each spawn of the smallest recursion there is, with an argument
 * and a result. With 0 cores it is the serial one, whose calls the compiler must keep. */
#include <claimed.h>
#include <stdio.h>

enum { FIB_OF = 30, RESULT = 832040, SPAWNS = 1346268, RUNS = 15 };

#ifdef __clang__
#define NO_TAIL_CALLS disable_tail_calls
#else
#define NO_TAIL_CALLS optimize("no-optimize-sibling-calls")
#endif

static __attribute__((noinline, NO_TAIL_CALLS)) long serial_fib(int n)
{
    __asm__ volatile(""); /* or it is found to be pure, and equal calls are merged */
    return n < 2 ? n : serial_fib(n - 1) + serial_fib(n - 2);
}

static long fib(int n);
CLAIM_TASK(long, fib, int);

static inline long fib(int n)
{
    if (n < 2)
        return n;
    fib_task first;
    fib_spawn(&first, n - 1);
    const long second = fib(n - 2);
    return fib_sync(&first) + second;
}

static void measure(void *arg)
{
    const int cores = *(int *)arg;
    double seconds[RUNS];
    for (int run = 0; run < RUNS; run++) {
        const double began = bench_now();
        bench_require((cores > 0 ? fib : serial_fib)(FIB_OF) == RESULT, "the result is wrong");
        seconds[run] = bench_now() - began;
    }
    bench_report("cost",
                 1e9 * (cores > 0 ? cores : 1) * bench_quantile(seconds, RUNS, 0.5) / SPAWNS);
}

int main(int argc, char **argv)
{
    int cores = (int)bench_argument(argc, argv, 1);
    char want[64];
    (void)snprintf(want, sizeof want, "cores(%d) && places(1)", cores > 0 ? cores : 1);
    bench_in_claim(want, measure, &cores);
    return 0;
}
