/* tuning-select PATTERN KNOWN: two variants a factor of 2 apart, and the best changes twice.
 * In pattern 0 they swap times. In pattern 1 the first always takes 1 ms, so only sampling can tell
 * that the other has got faster. With KNOWN 1 the best one is called directly. */
#include "spin.h"

#include <claims.h>

static claim_status work(void *ms, size_t variant)
{
    spin(((double *)ms)[variant] / 1000);
    return CLAIM_OK;
}

int main(int argc, char **argv)
{
    static double times[2][2][2] = {{{1, 2}, {2, 1}}, {{1, 2}, {1, 0.5}}};
    static const claim_variant variants[] = {{"first", work, 0, NULL}, {"second", work, 1, NULL}};
    static claim_selector selector = {.name = "bench", .variants = variants, .count = 2};
    const bool pattern = bench_argument(argc, argv, 1), known = bench_argument(argc, argv, 2);

    const double began = bench_now();
    for (size_t unit = 0; unit < UNITS; unit++) {
        const size_t best = unit * 3 / UNITS % 2;
        double *ms = times[pattern][best];
        BENCH_OK(known ? work(ms, best) : claim_select(&selector, ms));
    }
    bench_report("cost", bench_now() - began);
    return 0;
}
