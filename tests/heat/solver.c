/* The multigrid solver, on simulated machines. */
#include "in_claim.h"
#include "multigrid.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double tolerance = 1e-8;

static void uneven_machine(void)
{
    simulate_tiles(3, 3);
}

static void wide_machine(void)
{
    simulate_tiles(2, 64);
}

struct problem {
    size_t size;
    double shift;
    double *source, *solution;
};

static struct problem random_problem(size_t size, double shift)
{
    struct problem problem = {size, shift, calloc(size * size, sizeof(double)),
                              calloc(size * size, sizeof(double))};
    uint64_t seed = size;
    for (size_t i = 0; i < size * size; i++)
        problem.source[i] = (double)random_below(&seed, 1000) / 500 - 0.25;
    return problem;
}

static void problem_free(struct problem *problem)
{
    free(problem->source);
    free(problem->solution);
}

static double relative_residual(const struct problem *problem)
{
    size_t n = problem->size;
    double residuals = 0;
    double sources = 0;
    const double *u = problem->solution;
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++) {
            size_t at = i * n + j;
            double residual = problem->source[at] - (4 + problem->shift) * u[at];
            residual += (i > 0 ? u[at - n] : 0) + (i + 1 < n ? u[at + n] : 0);
            residual += (j > 0 ? u[at - 1] : 0) + (j + 1 < n ? u[at + 1] : 0);
            residuals += residual * residual;
            sources += problem->source[at] * problem->source[at];
        }
    }
    return sqrt(residuals / sources);
}

static void start(struct multigrid *solver, const struct problem *problem, unsigned cores,
                  enum removal removal)
{
    struct multigrid_settings settings = {.max_cores = cores, .removal = removal};
    OK(multigrid_create(solver, problem->size, problem->shift, settings));
    OK(claim_array_put(solver->levels.field[0], 0, problem->size * problem->size, problem->source));
}

static void solve(struct multigrid *solver, struct problem *problem)
{
    OK(multigrid_solve(solver, true, tolerance));
    OK(claim_array_get(solver->levels.solution, 0, problem->size * problem->size,
                       problem->solution));
}

/* The same problem, solved on one core. */
static struct problem reference_for(const struct problem *problem)
{
    struct problem reference = random_problem(problem->size, problem->shift);
    struct multigrid solver;
    start(&solver, &reference, 1, REMOVAL_TWO_PHASE);
    solve(&solver, &reference);
    multigrid_destroy(&solver);
    cr_assert_leq(relative_residual(&reference), tolerance);
    return reference;
}

static bool same_bits(const struct problem *a, const struct problem *b)
{
    return memcmp(a->solution, b->solution, a->size * a->size * sizeof(double)) == 0;
}

static void expect_quick_convergence(size_t size, double shift)
{
    struct problem problem = random_problem(size, shift);
    struct multigrid solver;
    start(&solver, &problem, 2, REMOVAL_STICKY);
    solve(&solver, &problem);
    cr_expect_leq(relative_residual(&problem), tolerance, "size %zu, shift %g", size, shift);
    cr_expect_leq(solver.tally.cycles, 7, "size %zu, shift %g: %lu cycles", size, shift,
                  solver.tally.cycles);
    multigrid_destroy(&solver);
    problem_free(&problem);
}

TestInClaim(solver, any_size_converges_in_a_few_cycles, uneven_machine)
{
    static const double shifts[] = {0, 1e-3, 0.05, 0.5, 30};
    static const size_t large[] = {127, 128, 129, 170, 255, 256, 257, 341};
    for (size_t size = 1; size <= 70; size++)
        expect_quick_convergence(size, shifts[size % 5]);
    for (size_t i = 0; i < sizeof large / sizeof *large; i++)
        expect_quick_convergence(large[i], 0);
}

TestInClaim(solver, cores_places_and_vectors_change_no_bit, uneven_machine)
{
    for (size_t size = 289; size <= 290; size++) {
        struct problem problem = random_problem(size, 1e-4);
        struct problem reference = reference_for(&problem);
        for (unsigned cores = 1; cores <= 9; cores += 1 + cores / 4) {
            struct multigrid solver;
            start(&solver, &problem, cores, REMOVAL_TWO_PHASE);
            solver.levels.baseline_only = cores % 2;
            solve(&solver, &problem);
            cr_expect_eq(solver.tally.most_cores, cores);
            cr_expect_eq(solver.tally.most_places, (cores + 2) / 3);
            cr_expect(same_bits(&problem, &reference), "size %zu on %u cores", size, cores);
            multigrid_destroy(&solver);
        }
        problem_free(&reference);
        problem_free(&problem);
    }
}

/* A place with one core beside one with 64 gets a row or two, and on some levels none. */
TestInClaim(solver, a_place_may_have_no_coarse_rows, wide_machine)
{
    for (size_t size = 65; size <= 129; size += 64) {
        struct problem problem = random_problem(size, 0);
        struct problem reference = reference_for(&problem);
        struct multigrid solver;
        start(&solver, &problem, CLAIM_ALL, REMOVAL_TWO_PHASE);
        claim_constraint *lopsided = claim_pe_quantity(65, 65);
        OK(claim_reinvade(claim_current(), lopsided));
        claim_constraint_free(lopsided);
        OK(claim_rebalance(claim_current()));
        claim_array bottom = solver.levels.field[solver.levels.bottom];
        cr_assert_neq(claim_array_owner(solver.levels.solution, size * size - 1).id,
                      claim_array_owner(bottom, 32 * 32 - 1).id);

        solve(&solver, &problem);
        cr_expect(same_bits(&problem, &reference), "size %zu", size);
        multigrid_destroy(&solver);
        problem_free(&reference);
        problem_free(&problem);
    }
}

static uint64_t moves_of(claim_array array)
{
    claim_array_info info;
    OK(claim_array_inspect(array, &info));
    return info.traffic.moves;
}

static void check_removal(enum removal removal, unsigned places_left)
{
    struct problem problem = random_problem(300, 0);
    struct problem reference = reference_for(&problem);
    struct multigrid solver;
    start(&solver, &problem, 9, removal);
    solve(&solver, &problem);
    cr_expect_geq(solver.tally.changes, 2 * solver.tally.cycles, "the cycles kept their cores");
    cr_expect_eq(claim_cores(claim_current()), 9);
    cr_expect_eq(moves_of(solver.levels.solution), 0, "a fine grid travelled inside a cycle");

    solver.settings.max_cores = 2;
    OK(multigrid_settle(&solver, CLAIM_ALL));
    cr_expect_eq(claim_places(claim_current()), places_left);
    solve(&solver, &problem);
    cr_expect(same_bits(&problem, &reference));

    solver.settings.max_cores = 7;
    OK(multigrid_settle(&solver, CLAIM_ALL));
    cr_expect_eq(claim_places(claim_current()), 3);
    solve(&solver, &problem);
    cr_expect(same_bits(&problem, &reference));
    multigrid_destroy(&solver);
    problem_free(&reference);
    problem_free(&problem);
}

TestInClaim(solver, sticky_removal_keeps_every_place, uneven_machine)
{
    check_removal(REMOVAL_STICKY, 3);
}

TestInClaim(solver, two_phase_removal_lets_places_leave_between_solves, uneven_machine)
{
    check_removal(REMOVAL_TWO_PHASE, 1);
}

TestInClaim(solver, places_that_arrive_inside_a_cycle_just_wait, uneven_machine)
{
    struct problem problem = random_problem(300, 0);
    struct problem reference = reference_for(&problem);
    struct multigrid solver;
    start(&solver, &problem, 1, REMOVAL_STICKY);
    solver.settings.max_cores = 9;
    solve(&solver, &problem);
    cr_expect_eq(solver.tally.most_places, 3);
    cr_expect(same_bits(&problem, &reference));
    multigrid_destroy(&solver);
    problem_free(&reference);
    problem_free(&problem);
}

TestInClaim(solver, a_source_that_is_not_a_number_is_an_error, uneven_machine)
{
    struct problem problem = random_problem(20, 0);
    problem.source[7] = NAN;
    struct multigrid solver;
    start(&solver, &problem, 1, REMOVAL_STICKY);
    cr_expect_eq(multigrid_solve(&solver, true, tolerance), CLAIM_FAILED);
    cr_expect(strstr(claim_error(), "V-cycles"), "%s", claim_error());
    multigrid_destroy(&solver);
    problem_free(&problem);
}
