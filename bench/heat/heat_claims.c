/* heat-claims SIZE RESIZE: the solver of claims-heat on 2 cores, set-up included.
 * With RESIZE 1 the claim shrinks and grows in each V-cycle; with 0 it is fixed. On two ranks,
 * where a V-cycle has no core to give up, it grows onto the second and leaves it again with the
 * results, as claims-heat does. */
#include "claimed.h"
#include "multigrid.h"
#include "poisson.h"

#include <stdlib.h>

static void fill(const claim_part *piece, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < piece->count[0]; i++) {
        double *row = claim_part_row(piece, (ptrdiff_t)i);
        for (size_t j = 0; j < piece->count[1]; j++)
            row[j] = poisson_source(piece->first[0] + i, piece->first[1] + j);
    }
}

static void timed_solve(struct multigrid *solver, size_t size, bool resize)
{
    const bool on_ranks = claim_places(claim_current()) > 1;
    if (on_ranks) {
        claim_constraint *one = bench_constraint("cores(1)");
        BENCH_OK(claim_reinvade_with(claim_current(), one, NULL, NULL));
        claim_constraint_free(one);
    }
    double began = bench_now();
    struct multigrid_settings settings = {.max_cores = 2, .fixed_claim = !resize};
    settings.removal = on_ranks ? REMOVAL_TWO_PHASE : REMOVAL_STICKY;
    BENCH_OK(multigrid_create(solver, size, 0, settings));
    BENCH_OK(claim_array_for(1, &solver->levels.field[0], fill, NULL, 0));
    BENCH_OK(multigrid_solve(solver, true, poisson_tolerance));
    bench_require(claim_cores(claim_current()) == 2, "the claim lacks its second core");
    bench_report("solved-ms", 1e3 * (bench_now() - began));
    if (on_ranks)
        BENCH_OK(multigrid_settle(solver, 1));
    bench_report("cost", 1e3 * (bench_now() - began));

    const struct multigrid_tally *tally = &solver->tally;
    const unsigned long in_cycles = resize ? 2 * tally->cycles : 0;
    bench_require(tally->changes == (on_ranks ? 2 : in_cycles),
                  "the claim did not change as often as it should");
    bench_report("cycles", (double)tally->cycles);
    bench_report("changes", (double)tally->changes);
}

static int run(int argc, char **argv)
{
    size_t size = (size_t)bench_argument(argc, argv, 1);
    bool resize = bench_argument(argc, argv, 2);
    double idle_mib = bench_peak_mib();
    struct multigrid solver;
    timed_solve(&solver, size, resize);
    bench_report("memory-mib", bench_peak_mib() - idle_mib);

    double *solution = malloc(size * size * sizeof *solution);
    bench_require(solution, "no memory for the check");
    BENCH_OK(claim_array_get(solver.levels.solution, 0, size * size, solution));
    poisson_check(solution, size);
    free(solution);
    multigrid_destroy(&solver);
    return 0;
}

int main(int argc, char **argv)
{
    claim_constraint *two = bench_constraint("cores(2)");
    int result = claim_main_with(two, argc, argv, run);
    claim_constraint_free(two);
    return result;
}
