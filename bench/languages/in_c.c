/* usage: in-c fib|loop|stencil */
#include "work.h"

#include <claimed.h>
#include <string.h>

struct fib_call {
    long *result;
    int n;
};

static long fib(int n);

static void run_fib(void *arg)
{
    const struct fib_call *call = arg;
    *call->result = fib(call->n);
}

static long fib(int n)
{
    if (n < 2)
        return n;
    long first;
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_async(run_fib, &(struct fib_call){&first, n - 1}, sizeof(struct fib_call));
    const long second = fib(n - 2);
    BENCH_OK(claim_finish_end(&scope));
    return first + second;
}

static double values[LOOP_LENGTH];

static void add_one(size_t begin, size_t end, void *arg)
{
    (void)arg;
    for (size_t i = begin; i < end; i++)
        values[i] += 1;
}

static double loops(void)
{
    for (int i = 0; i < LOOPS; i++)
        BENCH_OK(claim_for(0, LOOP_LENGTH, add_one, NULL));
    return values[LOOP_LENGTH - 1];
}

static void sweep(const claim_part *parts, void *arg)
{
    (void)arg;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)parts->count[0]; i++) {
        const double *above = claim_part_row(parts, i - 1), *row = claim_part_row(parts, i),
                     *below = claim_part_row(parts, i + 1);
        double *next = claim_part_row(parts + 1, i);
        for (ptrdiff_t j = 0; j < (ptrdiff_t)parts->count[1]; j++)
            next[j] = 0.25 * ((above[j] + below[j]) + (row[j - 1] + row[j + 1])) + 1;
    }
}

static double stencil(void)
{
    const claim_array_spec spec = {
        .type = CLAIM_F64, .dims = 2, .shape = {GRID, GRID}, .halo = {1, 1}};
    claim_array grids[3];
    BENCH_OK(claim_array_create(claim_current(), &spec, &grids[0]));
    BENCH_OK(claim_array_create(claim_current(), &spec, &grids[1]));
    grids[2] = grids[0];
    for (int i = 0; i < SWEEPS; i++) {
        BENCH_OK(claim_array_exchange(grids[i % 2]));
        BENCH_OK(claim_array_for(2, grids + i % 2, sweep, NULL, 0));
    }
    double total;
    BENCH_OK(claim_array_reduce(grids[0], CLAIM_SUM, &total));
    return total;
}

static void measure(void *name)
{
    const double start = bench_now();
    const double answer = strcmp(name, "fib") == 0    ? (double)fib(FIB_OF)
                          : strcmp(name, "loop") == 0 ? loops()
                                                      : stencil();
    bench_report("cost", (bench_now() - start) * 1e3);
    bench_report("answer", answer);
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "give a case");
    bench_in_claim("cores(2) && places(1)", measure, argv[1]);
    return 0;
}
