/* See kernels.h. `dot` and `sum` run in one process instead. */
#include "claimed.h"
#include "kernels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static struct job {
    claim_array arrays[2];
    size_t size;
    long repeats;
} job;

static void update(void *arg)
{
    const struct job *own = arg;
    uint64_t values[LOOK_AHEAD], last = first_update(claim_team_rank());
    size_t positions[LOOK_AHEAD];
    for (long repeat = 0; repeat < own->repeats; repeat++) {
        for (size_t k = 0; k < LOOK_AHEAD; k++) {
            values[k] = last = next_update(last);
            positions[k] = last & (own->size - 1);
        }
        BENCH_OK(claim_array_accumulate(own->arrays[0], CLAIM_SUM, LOOK_AHEAD, positions, values));
    }
}

static void exchange(void *arg)
{
    const struct job *own = arg;
    claim_part part;
    BENCH_OK(claim_array_open(own->arrays[0], &part));
    const size_t face = part.size / part.count[0] * sizeof(double);
    for (long repeat = 0; repeat < own->repeats; repeat++) {
        memset(claim_part_row(&part, claim_team_rank() == 0 ? (ptrdiff_t)part.count[0] - 1 : 0),
               (int)repeat, face);
        BENCH_OK(claim_array_exchange(own->arrays[0]));
    }
    BENCH_OK(claim_array_close(own->arrays[0]));
}

static void all_reduce(void *arg)
{
    const struct job *own = arg;
    /* Made in the run that warms up, as the peer's are before it. */
    static double *values_of[2];
    double **values = &values_of[claim_team_rank()];
    if (*values == NULL)
        *values = allocate(own->size * sizeof **values);
    for (long repeat = 0; repeat < own->repeats; repeat++)
        BENCH_OK(claim_all_reduce(*values, own->size, CLAIM_F64, CLAIM_SUM));
}

static void fill(const claim_part *parts, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < parts->size; i++)
        for (size_t k = 0; k < 2; k++)
            ((double *)parts[k].data)[i] = sin(0.37 * (double)(parts->first[0] + i + k)) + 0.1;
}

static void run(const char *work)
{
    double result = 0;
    if (strcmp(work, "random-access") == 0)
        BENCH_OK(claim_team(update, &job, sizeof job));
    else if (strncmp(work, "halo", 4) == 0)
        BENCH_OK(claim_team(exchange, &job, sizeof job));
    else if (strcmp(work, "all-reduce") == 0)
        BENCH_OK(claim_team(all_reduce, &job, sizeof job));
    else
        for (long repeat = 0; repeat < job.repeats; repeat++)
            BENCH_OK(
                strcmp(work, "transpose") == 0 ? claim_array_transpose(job.arrays[0], job.arrays[1])
                : strcmp(work, "dot") == 0 ? claim_array_dot(job.arrays[0], job.arrays[1], &result)
                                           : claim_array_reduce(job.arrays[0], CLAIM_SUM, &result));
}

static int app(int argc, char **argv)
{
    const char *work = argv[1];
    job.size = (size_t)bench_argument(argc, argv, 2);
    job.repeats = bench_argument(argc, argv, 3);
    const bool has_halo = strncmp(work, "halo", 4) == 0,
               updates = strcmp(work, "random-access") == 0;
    claim_array_spec spec = {updates ? CLAIM_U64 : CLAIM_F64, 1, .halo = {has_halo}};
    if (has_halo || strcmp(work, "transpose") == 0)
        spec.dims = strcmp(work, "halo-3") == 0 ? 3 : 2;
    for (unsigned dim = 0; dim < spec.dims; dim++)
        spec.shape[dim] = job.size;
    for (int k = 0; k < 2; k++)
        BENCH_OK(claim_array_create(claim_current(), &spec, &job.arrays[k]));
    if (!has_halo && !updates)
        BENCH_OK(claim_array_for(2, job.arrays, fill, NULL, 0));
    run(work);
    const double start = bench_now();
    run(work);
    bench_report("cost", (bench_now() - start) * 1e6 / (double)job.repeats);
    uint64_t sum = 0;
    if (updates && claim_array_reduce(job.arrays[0], CLAIM_SUM, &sum) == CLAIM_OK)
        bench_report("answer", (double)(sum >> 44));
    return 0;
}

int main(int argc, char **argv)
{
    claim_constraint *want = bench_constraint("cores(2)");
    const int result = claim_main_with(want, argc, argv, app);
    claim_constraint_free(want);
    return result;
}
