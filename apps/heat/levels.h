/* The grids of a V-cycle as distributed arrays, and the teams that pass over them. */
#pragma once

#include "pass.h"

#include <claims.h>

enum { MAX_LEVELS = 32 };

/* Flat, so that it can be copied into a closure. */
struct levels {
    /* Levels 0 ... bottom have arrays, each aligned with the one before. Passes over the bottom
     * and the grids below it are not worth a team. */
    unsigned bottom;
    struct heat_grid grid[MAX_LEVELS];
    claim_array field[MAX_LEVELS]; /* field[0] is the source. */
    claim_array solution;          /* On level 0. */
    claim_array norms;             /* A struct row_norms for each row of level 0. */
    bool baseline_only;
};

struct level_stage {
    enum pass_kind kind;
    unsigned level;
};

/* How many cores a grid can keep busy. */
unsigned grid_cores(struct heat_grid grid);

/* In the current claim. After a failure, too, call levels_destroy(). */
claim_status levels_create(struct levels *levels, struct heat_grid finest);
void levels_destroy(struct levels *levels);

/* Run up to MAX_LEVELS stages, all above the bottom, in one team. */
claim_status levels_run(const struct levels *levels, const struct level_stage *stages,
                        unsigned count);
