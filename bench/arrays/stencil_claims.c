/* usage: stencil-claims SIZE SWEEPS. Times several runs of so many sweeps, an even number. */
#include "kernels.h"

#include <claimed.h>

struct job {
    size_t size;
    long sweeps;
    claim_array grids[2];
};

static void fill(const claim_part *parts, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < parts[0].count[0]; i++) {
        double *even = claim_part_row(&parts[0], (ptrdiff_t)i);
        double *odd = claim_part_row(&parts[1], (ptrdiff_t)i);
        for (size_t j = 0; j < parts[0].count[1]; j++)
            even[j] = odd[j] = initial_value(parts[0].first[0] + i, parts[0].first[1] + j);
    }
}

static void run_sweeps(void *arg)
{
    const struct job *job = arg;
    claim_part parts[2];
    for (int i = 0; i < 2; i++) {
        BENCH_OK(claim_array_open(job->grids[i], &parts[i]));
        parts[i] = claim_part_share(&parts[i]);
    }
    for (long sweep = 0; sweep < job->sweeps; sweep++) {
        const claim_part *to = &parts[1 - sweep % 2], *from = &parts[sweep % 2];
        BENCH_OK(claim_array_exchange(job->grids[sweep % 2]));
        for (ptrdiff_t i = 0; i < (ptrdiff_t)to->count[0]; i++)
            sweep_row(claim_part_row(to, i), claim_part_row(from, i), from->stride[0], job->size);
    }
    for (int i = 0; i < 2; i++)
        BENCH_OK(claim_array_close(job->grids[i]));
}

static void measure(void *arg)
{
    struct job *job = arg;
    const claim_array_spec spec = {
        .type = CLAIM_F64, .dims = 2, .shape = {job->size, job->size}, .halo = {1, 1}};
    for (int i = 0; i < 2; i++)
        BENCH_OK(claim_array_create(claim_current(), &spec, &job->grids[i]));
    BENCH_OK(claim_array_for(2, job->grids, fill, NULL, 0));
    double times[STENCIL_RUNS], squares;
    for (int run = 0; run < STENCIL_RUNS; run++) {
        const double start = bench_now();
        BENCH_OK(claim_team(run_sweeps, job, sizeof *job));
        times[run] = (bench_now() - start) / (double)job->sweeps;
    }
    BENCH_OK(claim_array_dot(job->grids[0], job->grids[0], &squares));
    bench_report("cost", bench_quantile(times, STENCIL_RUNS, 0.5) * 1e6);
    bench_report("answer", squares);
}

int main(int argc, char **argv)
{
    struct job job = {.size = (size_t)bench_argument(argc, argv, 1),
                      .sweeps = bench_argument(argc, argv, 2)};
    bench_in_claim("cores(2) && places(2)", measure, &job);
    return 0;
}
