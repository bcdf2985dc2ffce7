#include "kernels.h"

#include <claimed.h>

static const char *const wants[] = {
    [STENCIL] = "cores(1,2) && places(1)",
    [FOREGROUND] = "cores(1,2) && places(1) && elastic",
    [BACKGROUND] = "cores(1,2) && places(1) && background",
};

void run_as(enum role role, void (*body)(void *arg), void *arg)
{
    bench_in_claim(wants[role], body, arg);
}

struct steps {
    long begin, end;
};

static void sweep_share(void *arg)
{
    const struct steps *steps = arg;
    const size_t rank = claim_team_rank(), size = claim_team_size();
    for (long step = steps->begin; step < steps->end; step++) {
        sweep_rows(step, STENCIL_ROWS * rank / size, STENCIL_ROWS * (rank + 1) / size);
        claim_barrier();
    }
}

void parallel_sweeps(long steps)
{
    enum { STEPS_BETWEEN_REINVADES = 8 };
    claim_constraint *want = bench_constraint(wants[STENCIL]);
    for (long done = 0; done < steps; done += STEPS_BETWEEN_REINVADES) {
        const long end = done + STEPS_BETWEEN_REINVADES;
        const struct steps next = {done, end < steps ? end : steps};
        BENCH_OK(claim_reinvade(claim_current(), want));
        BENCH_OK(claim_team(sweep_share, &next, sizeof next));
    }
    claim_constraint_free(want);
}

void parallel_crunch(size_t count, double *results)
{
    BENCH_OK(claim_for(0, count, crunch, results));
}
