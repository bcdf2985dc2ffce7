/* usage: rebalance-memcpy MIB. Times a copy of half as much into fresh huge pages. */
#include "kernels.h"

#include <bench.h>
#include <string.h>

enum { RUNS = 4 };

int main(int argc, char **argv)
{
    const size_t size = ((size_t)bench_argument(argc, argv, 1) << 20) / 2;
    bench_pin(0);
    char *from = memset(huge_pages(size), 1, size);
    for (int run = 0; run < RUNS; run++) {
        const double start = bench_now();
        char *to = memcpy(huge_pages(size), from, size);
        bench_report("cost", (bench_now() - start) * 1e3);
        bench_require(to[size - 1] == 1, "the copy is wrong");
        /* The next run gets memory that has just been freed, as that of Claims does. */
        free_huge_pages(to, size);
    }
    return 0;
}
