/* usage: timed COUNT COMMAND...
 * The median time from starting a command to its end, on two cores. */
#include <bench.h>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RUNS = 1000 };

int main(int argc, char **argv)
{
    static double times[MOST_RUNS];
    const long count = bench_argument(argc, argv, 1);
    bench_require(argc > 2 && count > 0 && count <= MOST_RUNS, "usage: timed COUNT COMMAND...");
    bench_keep_cores(2);
    for (long i = 0; i < count; i++) {
        const double begin = bench_now();
        pid_t child;
        int status;
        bench_require(posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) == 0 &&
                          waitpid(child, &status, 0) == child && status == 0,
                      "the command failed");
        times[i] = 1e3 * (bench_now() - begin);
    }
    bench_report("cost", bench_quantile(times, (size_t)count, 0.5));
    return 0;
}
