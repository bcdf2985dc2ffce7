/* usage: rebalance-claims MIB. Times one array's move from one place to two, several times. */
#include <claimed.h>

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

static void resize(const char *text)
{
    claim_constraint *want = bench_constraint(text);
    BENCH_OK(claim_reinvade_with(claim_current(), want, NULL, NULL));
    claim_constraint_free(want);
}

static void measure(void *count)
{
    const claim_array_spec spec = {.type = CLAIM_U64, .dims = 1, .shape = {*(size_t *)count}};
    for (int run = 0; run < RUNS; run++) {
        claim_array array;
        claim_array_info info;
        resize("cores(1)");
        BENCH_OK(claim_array_create(claim_current(), &spec, &array));
        BENCH_OK(claim_array_for(1, &array, number, NULL, 0));
        resize("cores(2) && places(2)");
        const double start = bench_now();
        BENCH_OK(claim_array_rebalance(array));
        bench_report("cost", (bench_now() - start) * 1e6);
        BENCH_OK(claim_array_inspect(array, &info));
        bench_require(info.traffic.moved == info.size / 2, "it was not half that moved");
        BENCH_OK(claim_array_for(1, &array, verify, NULL, 0));
        BENCH_OK(claim_array_destroy(array));
    }
}

int main(int argc, char **argv)
{
    size_t count = ((size_t)bench_argument(argc, argv, 1) << 20) / sizeof(uint64_t);
    bench_in_claim("cores(1)", measure, &count);
    return 0;
}
