/* Multigrid V-cycles that resize the current claim: many cores for fine grids, one for the
 * coarsest. The solution is the same, bit for bit, on any cores and places. */
#pragma once

#include "levels.h"

enum removal { REMOVAL_STICKY, REMOVAL_TWO_PHASE };

struct multigrid_settings {
    unsigned max_cores; /* Or CLAIM_ALL. */
    enum removal removal;
    bool fixed_claim; /* Do not reinvade inside a cycle. */
};

struct multigrid_tally {
    unsigned long cycles;
    unsigned long changes; /* Reinvades after which the claim had more or fewer cores. */
    unsigned most_cores, most_places;
};

struct multigrid {
    struct multigrid_settings settings; /* May be changed between calls. */
    struct multigrid_tally tally;
    struct levels levels;  /* The user fills field[0] and reads the solution. */
    unsigned finest_cores; /* Held in the last pass over the finest grid. */
    struct row_norms *norms;
    unsigned first_coarse; /* From this level down, one core alone may be quicker. */
    double *coarse_fields, *coarse_scratch;
    /* For each run of stages, by its finest stage. Made on first use. */
    claim_learner *learners[PASS_CONTINUE + 1][MAX_LEVELS];
};

/* For (4 + shift) u - neighbours = source, on any size. Both fields start as zero. After a
 * failure, too, call multigrid_destroy(). */
claim_status multigrid_create(struct multigrid *solver, size_t size, double shift,
                              struct multigrid_settings settings);
void multigrid_destroy(struct multigrid *solver);

/* Ask for up to @p cores, by the settings' kind of removal, and spread all arrays over the result.
 * This is the only place where grids travel: reinvades inside a cycle are always sticky. */
claim_status multigrid_settle(struct multigrid *solver, unsigned cores);

/* Cycle until the residual's 2-norm is at most @p tolerance times the source's. It starts from
 * the solution as it is, or from zero without reading it. */
claim_status multigrid_solve(struct multigrid *solver, bool from_zero, double tolerance);
