#include "multigrid.h"

#include "failure.h"

#include <math.h>
#include <stdlib.h>

/* Each cycle gains a factor of 20 or more, so only a NaN or rounding can get this far. */
enum { MAX_CYCLES = 30 };

enum { COARSE_ROWS = 128 };

static unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

/* With a learner, the reinvade is always sticky and begins a unit of work. */
static claim_status reinvade(struct multigrid *solver, unsigned cores, enum removal removal,
                             claim_learner *learner)
{
    claim_t claim = claim_current();
    unsigned before = claim_cores(claim);
    claim_constraint *want = claim_pe_quantity(1, smaller(cores, solver->settings.max_cores));
    claim_status status = learner ? claim_unit_begin(learner, claim, want)
                          : removal == REMOVAL_STICKY
                              ? claim_reinvade(claim, want)
                              : claim_reinvade_with(claim, want, NULL, NULL);
    claim_constraint_free(want);

    struct multigrid_tally *tally = &solver->tally;
    unsigned after = claim_cores(claim);
    tally->changes += after != before;
    if (after > tally->most_cores)
        tally->most_cores = after;
    if (claim_places(claim) > tally->most_places)
        tally->most_places = claim_places(claim);
    return status;
}

claim_status multigrid_settle(struct multigrid *solver, unsigned cores)
{
    cores = smaller(cores, grid_cores(solver->levels.grid[0]));
    claim_status status = reinvade(solver, cores, solver->settings.removal, NULL);
    return status == CLAIM_OK ? claim_rebalance(claim_current()) : status;
}

claim_status multigrid_create(struct multigrid *solver, size_t size, double shift,
                              struct multigrid_settings settings)
{
    struct heat_grid finest = {.size = (ptrdiff_t)size, .shift = shift, .gap = 1};
    *solver = (struct multigrid){.settings = settings};
    claim_status status = reinvade(solver, grid_cores(finest), settings.removal, NULL);
    if (status == CLAIM_OK)
        status = levels_create(&solver->levels, finest);
    if (status != CLAIM_OK)
        return status;

    solver->first_coarse = 1;
    while (solver->levels.grid[solver->first_coarse].size >= COARSE_ROWS)
        solver->first_coarse++;
    /* Each grid has at most a quarter of the points of the one before. */
    struct heat_grid coarse = solver->levels.grid[solver->first_coarse];
    solver->coarse_fields = malloc((size_t)(2 * coarse.size * coarse.size + 1) * sizeof(double));
    solver->coarse_scratch = pass_scratch(coarse);
    solver->norms = malloc(size * sizeof *solver->norms);
    if (!solver->coarse_fields || !solver->coarse_scratch || !solver->norms)
        return failure(CLAIM_NO_MEMORY, "there is no memory for the coarsest grids");
    return CLAIM_OK;
}

void multigrid_destroy(struct multigrid *solver)
{
    for (unsigned kind = 0; kind <= PASS_CONTINUE; kind++)
        for (unsigned level = 0; level < MAX_LEVELS; level++)
            claim_learner_destroy(solver->learners[kind][level]);
    free(solver->norms);
    free(solver->coarse_scratch);
    free(solver->coarse_fields);
    levels_destroy(&solver->levels);
}

/* The rest of the V, in the caller's own memory. Coarser fields follow `field` there. */
static void cycle_alone(const struct multigrid *solver, struct heat_grid grid, double *field)
{
    if (grid.size == 0)
        return;
    struct heat_grid coarse = grid_coarsen(grid);
    double *coarse_field = field + grid.size * grid.size;
    struct strip whole = {.rows = field, .end = grid.size, .size = grid.size};
    struct grid_pass pass = {
        .kind = PASS_RESTRICT,
        .grid = grid,
        .source = whole,
        .solution = whole,
        .coarse = {.rows = coarse_field, .end = coarse.size, .size = coarse.size},
        .scratch = solver->coarse_scratch,
        .baseline_only = solver->levels.baseline_only,
    };
    pass_run(&pass);
    cycle_alone(solver, coarse, coarse_field);
    pass.kind = PASS_CORRECT;
    pass_run(&pass);
}

static claim_status solve_alone(const struct multigrid *solver, unsigned level)
{
    const struct levels *levels = &solver->levels;
    struct heat_grid grid = levels->grid[level];
    claim_array field = levels->field[level];
    size_t points = (size_t)(grid.size * grid.size);
    claim_status status = claim_array_get(field, 0, points, solver->coarse_fields);
    if (status != CLAIM_OK)
        return status;
    cycle_alone(solver, grid, solver->coarse_fields);
    return claim_array_put(field, 0, points, solver->coarse_fields);
}

/* A level that can keep all of the finest grid's cores busy asks for the same number as that grid,
 * so that both run in one team. */
static unsigned cores_for(const struct multigrid *solver, unsigned level)
{
    unsigned cores = grid_cores(solver->levels.grid[level]);
    bool fewer = cores < solver->finest_cores && !solver->settings.fixed_claim;
    return fewer ? cores : grid_cores(solver->levels.grid[0]);
}

/* Stages that share a team are one unit of work, with a measured curve of its own. */
static claim_status run_unit(struct multigrid *solver, const struct level_stage *stages,
                             unsigned count)
{
    if (solver->settings.fixed_claim)
        return levels_run(&solver->levels, stages, count);
    struct level_stage finest = stages[stages[0].kind == PASS_RESTRICT ? 0 : count - 1];
    claim_learner **learner = &solver->learners[finest.kind][finest.level];
    double points = 0;
    for (unsigned i = 0; i < count; i++)
        points += pow((double)solver->levels.grid[stages[i].level].size, 2);

    claim_status status = *learner ? CLAIM_OK : claim_learner_create(NULL, learner);
    if (status == CLAIM_OK)
        status = reinvade(solver, cores_for(solver, finest.level), REMOVAL_STICKY, *learner);
    if (status == CLAIM_OK)
        status = levels_run(&solver->levels, stages, count);
    return status == CLAIM_OK ? claim_unit_end(*learner, points) : status;
}

/* One reinvade and one team for each run of stages that want the same cores. */
static claim_status run_stages(struct multigrid *solver, const struct level_stage *stages,
                               unsigned count)
{
    claim_status status = CLAIM_OK;
    for (unsigned first = 0, end = 0; first < count && status == CLAIM_OK; first = end) {
        unsigned cores = cores_for(solver, stages[first].level);
        end = first + 1;
        while (end < count && cores_for(solver, stages[end].level) == cores)
            end++;
        status = run_unit(solver, stages + first, end - first);
    }
    return status;
}

struct descent {
    struct multigrid *solver;
    unsigned level;
};

static claim_status solve_coarse(struct multigrid *solver, unsigned level);

static claim_status descend_alone(void *arg, size_t unused)
{
    (void)unused;
    const struct descent *descent = arg;
    struct multigrid *solver = descent->solver;
    claim_status status =
        solver->settings.fixed_claim ? CLAIM_OK : reinvade(solver, 1, REMOVAL_STICKY, NULL);
    return status == CLAIM_OK ? solve_alone(solver, descent->level) : status;
}

static claim_status descend_together(void *arg, size_t unused)
{
    (void)unused;
    const struct descent *descent = arg;
    struct multigrid *solver = descent->solver;
    claim_status status = run_unit(solver, &(struct level_stage){PASS_RESTRICT, descent->level}, 1);
    if (status == CLAIM_OK)
        status = solve_coarse(solver, descent->level + 1);
    return status == CLAIM_OK
               ? run_unit(solver, &(struct level_stage){PASS_CORRECT, descent->level}, 1)
               : status;
}

/* The V from a coarse level down and back up. Both ways make the same passes. */
static claim_status solve_coarse(struct multigrid *solver, unsigned level)
{
    static const claim_variant ways[] = {{.name = "parallel", .run = descend_together},
                                         {.name = "serial", .run = descend_alone}};
    static claim_selector selector = {.name = "heat.coarse", .variants = ways, .count = 2};
    struct descent descent = {solver, level};
    if (level == solver->levels.bottom)
        return descend_alone(&descent, 0);
    return claim_select_on(&selector, (uint64_t)solver->levels.grid[level].size, &descent);
}

/* The pass over the finest grid ends one cycle and begins the next, so it comes last here. */
static claim_status cycle(struct multigrid *solver)
{
    unsigned coarse = solver->first_coarse;
    struct level_stage down[MAX_LEVELS] = {0};
    struct level_stage up[MAX_LEVELS] = {0};
    for (unsigned level = 1; level < coarse; level++) {
        down[level - 1] = (struct level_stage){PASS_RESTRICT, level};
        up[coarse - 1 - level] = (struct level_stage){PASS_CORRECT, level};
    }
    up[coarse - 1] = (struct level_stage){PASS_CONTINUE, 0};

    solver->tally.cycles++;
    solver->finest_cores = claim_cores(claim_current());
    claim_status status = run_stages(solver, down, coarse - 1);
    if (status == CLAIM_OK)
        status = solve_coarse(solver, coarse);
    return status == CLAIM_OK ? run_stages(solver, up, coarse) : status;
}

/* Rows are added in their order, whoever measured them. */
static claim_status total_norms(const struct multigrid *solver, struct row_norms *total)
{
    size_t rows = (size_t)solver->levels.grid[0].size;
    claim_status status = claim_array_get(solver->levels.norms, 0, 2 * rows, solver->norms);
    for (size_t i = 0; i < rows && status == CLAIM_OK; i++) {
        total->residual += solver->norms[i].residual;
        total->source += solver->norms[i].source;
    }
    return status;
}

claim_status multigrid_solve(struct multigrid *solver, bool from_zero, double tolerance)
{
    struct level_stage begin = {from_zero ? PASS_BEGIN_FROM_ZERO : PASS_BEGIN_FROM_GUESS, 0};
    claim_status status = run_stages(solver, &begin, 1);
    for (int cycles = 0; status == CLAIM_OK; cycles++) {
        struct row_norms total = {0};
        status = total_norms(solver, &total);
        if (status != CLAIM_OK || sqrt(total.residual) <= tolerance * sqrt(total.source))
            break;
        if (cycles == MAX_CYCLES)
            return failure(CLAIM_FAILED, "the residual is still %g after %d V-cycles",
                           sqrt(total.residual / total.source), cycles);
        status = cycle(solver);
    }
    return status;
}
