/* usage: rebalance-claims MIB PLACES. Times an array's move to one place more, several times. */
#include <claimed.h>
#include <stdio.h>

enum { RUNS = 4 };

static void number(const claim_part *part, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < part->size; i++)
        ((uint64_t *)part->data)[i] = part->first[0] + i;
}

static void verify(const claim_part *part, void *arg)
{
    (void)arg;
    uint64_t differences = 0;
    for (size_t i = 0; i < part->size; i++)
        differences |= ((const uint64_t *)part->data)[i] ^ (part->first[0] + i);
    bench_require(differences == 0, "an element was lost");
}

static void resize(long places)
{
    char text[64];
    (void)snprintf(text, sizeof text, "cores(%ld) && places(%ld)", places, places);
    claim_constraint *want = bench_constraint(text);
    BENCH_OK(claim_reinvade_with(claim_current(), want, NULL, NULL));
    claim_constraint_free(want);
}

static int measure(int argc, char **argv)
{
    const size_t count = ((size_t)bench_argument(argc, argv, 1) << 20) / sizeof(uint64_t);
    const long places = bench_argument(argc, argv, 2);
    const claim_array_spec spec = {.type = CLAIM_U64, .dims = 1, .shape = {count}};
    for (int run = 0; run < RUNS; run++) {
        claim_array array;
        claim_array_info info;
        resize(places);
        BENCH_OK(claim_array_create(claim_current(), &spec, &array));
        BENCH_OK(claim_array_for(1, &array, number, NULL, 0));
        resize(places + 1);
        const double start = bench_now();
        BENCH_OK(claim_array_rebalance(array));
        bench_report("cost", (bench_now() - start) * 1e3);
        BENCH_OK(claim_array_inspect(array, &info));
        bench_require(info.places == places + 1, "the array did not spread");
        bench_report("moved-percent", 100.0 * (double)info.traffic.moved / (double)count);
        BENCH_OK(claim_array_for(1, &array, verify, NULL, 0));
        BENCH_OK(claim_array_destroy(array));
    }
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, measure);
}
