/* usage: python-standalone-c 0|1. What standalone.py does, in C. */
#include <bench.h>
#include <claims.h>

enum { LENGTH = 1 << 24, TABLE = 1 << 22, TABLES = 2, SAMPLES = 9 };

static void fill(const claim_part *parts, void *arg)
{
    (void)arg;
    double *b = parts[1].data, *c = parts[2].data;
    for (size_t i = 0; i < parts->size; i++) {
        b[i] = 1;
        c[i] = 2;
    }
}

static void triad(const claim_part *parts, void *arg)
{
    double *restrict a = parts[0].data;
    const double *b = parts[1].data, *c = parts[2].data, s = *(double *)arg;
    for (size_t i = 0; i < parts->size; i++)
        a[i] = b[i] + s * c[i];
}

static double stream(void)
{
    const claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {LENGTH}};
    claim_array arrays[3];
    for (int i = 0; i < 3; i++)
        claim_check(claim_array_create(claim_current(), &spec, &arrays[i]));
    claim_check(claim_array_for(3, arrays, fill, NULL, 0));
    for (int i = 0; i < SAMPLES; i++) {
        const double start = bench_now();
        claim_check(claim_array_for(3, arrays, triad, &(double){3}, sizeof(double)));
        bench_report("cost", 1e3 * (bench_now() - start));
    }
    double sum = 0;
    claim_check(claim_array_reduce(arrays[0], CLAIM_SUM, &sum));
    return sum;
}

static void update(size_t begin, size_t end, void *tables)
{
    for (size_t row = begin; row < end; row++) {
        uint64_t *table = (uint64_t *)tables + row * TABLE, random = 1;
        for (int i = 0; i < TABLE; i++) {
            random = (random << 1) ^ (random >> 63) * 7;
            table[random & (TABLE - 1)] ^= random;
        }
    }
}

static double random_access(void)
{
    const size_t count = (size_t)TABLES * TABLE;
    uint64_t *tables = claim_alloc(claim_here(), count * sizeof *tables);
    bench_require(tables != NULL, "there is no memory for the tables");
    for (int i = 0; i < SAMPLES; i++) {
        const double start = bench_now();
        claim_check(claim_for(0, TABLES, update, tables));
        bench_report("cost", 1e3 * (bench_now() - start));
    }
    double nonzero = 0;
    for (size_t i = 0; i < count; i++)
        nonzero += tables[i] != 0;
    claim_free(tables, count * sizeof *tables);
    return nonzero;
}

static int app(int argc, char **argv)
{
    bench_report("answer", argc > 1 && argv[1][0] == '1' ? random_access() : stream());
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main_with(claim_constraint_parse("cores(2) && places(1)"), argc, argv, app);
}
