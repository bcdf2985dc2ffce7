/* Where a team's cores come from. */
#pragma once

#include "interop/openmp/runtime.h"

struct team_source {
    /* What omp_get_max_threads() is to tell `caller` while the program has chosen no size. 0 leaves
     * that to OpenMP. */
    unsigned (*limit)(struct openmp_caller caller);

    /* The size that a program means when it forbids OpenMP to vary it, or 0 as above. */
    unsigned (*fixed_size)(void);

    /* Before a region that is not inside a team. `chosen` is the program's size, or 0. Returns the
     * size that suits the cores, or 0 as above. `state` is NULL at first. */
    unsigned (*begin)(const struct openmp *openmp, unsigned chosen, void **state);

    /* On each thread of the team, before the region's body. */
    void (*join)(void *state, unsigned index);

    /* Unless `state` is NULL. */
    void (*end)(void *state);

    /* Whether a program that saves the limit, sets another size and then sets the limit again, has
     * given the choice back. */
    bool limit_restores;
};

/* Each library that stands in for OpenMP defines this. */
extern const struct team_source *team_source;

/* libclaims-omp's. A library that is preloaded in front of that one uses it in place of its own. */
EXPORTED extern const struct team_source claim_omp_team_source;
#define CLAIMED_TEAM_SOURCE "claim_omp_team_source"
