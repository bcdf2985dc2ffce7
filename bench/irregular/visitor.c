/* usage: irregular-visitor plain|claims MILLISECONDS
 * Uses one core for so much CPU time. */
#include "bench.h"

#include <claims.h>
#include <string.h>
#include <time.h>

static int work(int argc, char **argv)
{
    const clock_t end = clock() + bench_argument(argc, argv, 2) * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (volatile int i = 0; i < 10000; i++)
            continue;
    return 0;
}

int main(int argc, char **argv)
{
    return argc > 1 && strcmp(argv[1], "claims") == 0 ? claim_main(argc, argv, work)
                                                      : work(argc, argv);
}
