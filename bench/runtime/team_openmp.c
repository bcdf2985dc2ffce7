/* usage: team-RUNTIME fork-join|barrier */
#include <bench.h>
#include <omp.h>
#include <string.h>

static void fork_and_join(long count)
{
    for (long i = 0; i < count; i++) {
        /* Compilers drop a region that is really empty. */
#pragma omp parallel
        __asm__ volatile("");
    }
}

static void barriers(long count)
{
#pragma omp parallel firstprivate(count)
    {
        bench_require(omp_get_num_threads() == 2, "the team does not have two members");
        for (long i = 0; i < count; i++) {
#pragma omp barrier
        }
    }
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "name the row: fork-join or barrier");
    omp_set_num_threads(2);
    barriers(1);
    const bool barrier = strcmp(argv[1], "barrier") == 0;
    bench_report("cost", bench_nanoseconds_each(barrier ? barriers : fork_and_join));
    return 0;
}
