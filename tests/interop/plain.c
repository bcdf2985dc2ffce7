/* An OpenMP program that knows nothing of Claims, and computes wrong results if a team's size ever
 * changes. It is serial while it waits for input. After the line "parallel" it runs regions until
 * more input comes, and after "threads" two plain threads. It answers each line with its team's
 * size.
 */
#include "require.h"

#include <omp.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

enum { ITEMS = 840 };

static long own_regions;
#pragma omp threadprivate(own_regions)

static int threads, processors;
static long regions;

static void run_region(void)
{
    REQUIRE(omp_get_max_threads() == threads && omp_get_num_procs() == processors);
    long sum = 0;
    regions++;
#pragma omp parallel reduction(+ : sum)
    {
        REQUIRE(++own_regions == regions);
        for (int item = omp_get_thread_num(); item < ITEMS; item += threads)
            sum += item;
    }
    REQUIRE(sum == ITEMS * (ITEMS - 1) / 2);
}

static bool has_input(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) != 0;
}

static void *spin(void *arg)
{
    while (!has_input())
        continue;
    return arg;
}

int main(void)
{
    threads = omp_get_max_threads();
    processors = omp_get_num_procs();
    (void)setvbuf(stdin, NULL, _IONBF, 0);
    for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
        const bool parallel = strcmp(line, "parallel\n") == 0;
        if (parallel)
            run_region();
        REQUIRE(dprintf(STDOUT_FILENO, "%d\n", threads) > 0);
        while (parallel && !has_input())
            run_region();
        pthread_t other;
        if (strcmp(line, "threads\n") == 0) {
            REQUIRE(pthread_create(&other, NULL, spin, NULL) == 0);
            pthread_join(other, spin(NULL));
        }
    }
    return EXIT_SUCCESS;
}
