/* Where a team's cores come from. */
#pragma once

#include "interop/openmp/runtime.h"

struct team_source {
    /* What omp_get_max_threads() is to tell `caller` while the program has chosen no size. 0 leaves
     * that to OpenMP. */
    unsigned (*limit)(struct openmp_caller caller);

    /* The program has called omp_set_dynamic(). */
    void (*allow_dynamic)(struct openmp_caller caller, bool allowed);

    /* Before a region that is not inside a team. `chosen` is the program's size, or 0. Returns the
     * size that suits the cores, or 0 as above. `state` is NULL at first. */
    unsigned (*begin)(struct openmp_caller caller, uintptr_t body, unsigned chosen, void **state);

    /* On each thread of the team, before the region's body. */
    void (*join)(void *state, unsigned index);

    /* And after it. May be NULL. */
    void (*leave)(void *state);

    /* Unless `state` is NULL. */
    void (*end)(void *state);

    /* Whether teams are often smaller than the limit. If so, the limit is told inside regions too,
     * and a program that saves it, sets another size and then sets it again, gives up its choice.
     */
    bool sizes_vary;
};

/* Each library that stands in for OpenMP defines this. */
extern const struct team_source *team_source;

/* libclaims-omp's. A library that is preloaded in front of that one uses it in place of its own. */
EXPORTED extern const struct team_source claim_omp_team_source;
#define CLAIMED_TEAM_SOURCE "claim_omp_team_source"
