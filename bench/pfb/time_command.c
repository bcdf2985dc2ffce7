/* pfb-time COMMAND...: a whole process on two cores, with its standard output discarded. */
#include <bench.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A run that has had to fetch over 1 MiB from disk only warms the page cache. */
enum { MOST_BLOCKS_READ = 2048, MOST_RUNS = 4 };

int main(int argc, char **argv)
{
    bench_require(argc > 1, "a command is needed");
    bench_keep_cores(2);
    posix_spawn_file_actions_t actions;
    bench_require(posix_spawn_file_actions_init(&actions) == 0 &&
                      posix_spawn_file_actions_addopen(&actions, 1, "/dev/null", O_WRONLY, 0) == 0,
                  "there is no memory");
    for (int run = 0; run < MOST_RUNS; run++) {
        pid_t child;
        int status;
        struct rusage usage;
        const double start = bench_now();
        bench_require(posix_spawnp(&child, argv[1], &actions, NULL, argv + 1, environ) == 0 &&
                          wait4(child, &status, 0, &usage) == child && status == 0,
                      "the command has failed");
        if (usage.ru_inblock <= MOST_BLOCKS_READ) {
            bench_report("cost", 1e3 * (bench_now() - start));
            bench_report("memory-mib", (double)usage.ru_maxrss / 1024);
            return 0;
        }
    }
    bench_fail("the inputs do not stay in the page cache");
}
