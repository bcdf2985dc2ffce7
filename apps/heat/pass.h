/* One pass of multigrid over some rows of one grid.
 *
 * A pass does all that a level needs while a row is in the cache: it adds the coarse correction,
 * smooths, measures the residual and restricts it. It recomputes the rows near its own instead of
 * waiting for its neighbours. Each value comes from the same operations, however the rows are
 * divided and however wide the vectors are. */
#pragma once

#include "grid.h"

enum {
    /* Four red-black sweeps. Each half of one reaches a row further. */
    PASS_HALF_SWEEPS = 8,
    /* How far past its own rows a pass reads: a row more for the residual, and one to restrict. */
    PASS_REACH = PASS_HALF_SWEEPS + 2,
};

enum pass_kind {
    /* On coarser grids, which have one field: first the source, then the solution. */
    PASS_RESTRICT, /* The coarse field becomes the restricted source. */
    PASS_CORRECT,  /* The solution becomes the interpolated coarse field, smoothed. */
    /* On the finest grid. Each smooths, and makes the coarse field the restricted residual. */
    PASS_BEGIN_FROM_ZERO,
    PASS_BEGIN_FROM_GUESS,
    PASS_CONTINUE, /* First adds the interpolated coarse field. */
};

/* Sums of squares over one row. */
struct row_norms {
    double residual;
    double source; /* Left alone by PASS_CONTINUE. */
};

/* The source and the solution own the same rows [a, b), at least one, and may be the same memory.
 * The coarse field owns [a / 2, b / 2). */
struct grid_pass {
    enum pass_kind kind;
    struct heat_grid grid;
    struct strip source, solution, coarse;
    struct row_norms *norms; /* On the finest grid: one for each own row. */
    double *scratch;         /* From pass_scratch(), for this grid or a finer one. */
    bool baseline_only;      /* Do not use wider vectors, even if the processor has them. */
};

/* NULL if there is no memory. Free it with free(). */
double *pass_scratch(struct heat_grid grid);

void pass_run(const struct grid_pass *pass);
