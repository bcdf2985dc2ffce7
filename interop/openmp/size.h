/* Gives each parallel region the size that the program has chosen, or else the one that suits its
 * cores. */
#pragma once

#include "interop/openmp/runtime.h"

/* All but `openmp` start as zero. */
struct fork {
    const struct openmp *openmp;
    bool is_placed;     /* each thread must call fork_join() */
    int former_threads; /* OpenMP's setting, if that has been changed for this region */
    void *team;
};

/* `threads` is from a num_threads clause, where the call shows it; otherwise 0. */
void fork_begins(struct fork *fork, unsigned threads);
void fork_join(const struct fork *fork);
void fork_ends(const struct fork *fork);
