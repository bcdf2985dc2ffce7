/* Tiled Cholesky factorization. Each step of each tile is an activity, which starts after the steps
 * whose results it needs, and posts an event of its own. */
#pragma once

#include "tiles.h"

#include <claims.h>

struct step {
    const struct tiled_matrix *matrix;
    claim_events done;
    size_t i, j, k;
};

static inline claim_event end_of(const struct step *step, size_t i, size_t j, size_t k)
{
    const size_t tiles = step->matrix->tiles;
    return (claim_event){step->done, (k * tiles + i) * tiles + j};
}

static void run_step(void *arg)
{
    const struct step *step = arg;
    factor_step(step->matrix, step->i, step->j, step->k);
    claim_event_post(end_of(step, step->i, step->j, step->k));
}

static void start_step(const struct step *step)
{
    claim_event needs[3];
    size_t count = 0;
    if (step->k > 0)
        needs[count++] = end_of(step, step->i, step->j, step->k - 1);
    if (step->j > step->k)
        needs[count++] = end_of(step, step->i, step->k, step->k);
    if (step->i > step->j)
        needs[count++] = end_of(step, step->j, step->k, step->k);
    claim_async_after(needs, count, run_step, step, sizeof *step);
}

static inline void factor(const struct tiled_matrix *matrix)
{
    const size_t tiles = matrix->tiles;
    claim_events done;
    claim_check(claim_events_create(tiles * tiles * tiles, &done));
    claim_scope all;
    claim_finish_begin(&all);
    for (size_t k = 0; k < tiles; k++)
        for (size_t i = k; i < tiles; i++)
            for (size_t j = k; j <= i; j++)
                start_step(&(struct step){matrix, done, i, j, k});
    claim_check(claim_finish_end(&all));
    claim_check(claim_events_destroy(done));
}
