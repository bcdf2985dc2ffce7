/* fork.c stands in for the calls with which GCC and Clang start a parallel region. A library that
 * links it defines the hooks below, which run around each region that is not inside a team. */
#pragma once

#include "interop/openmp/runtime.h"

struct fork {
    const struct openmp *openmp;
    unsigned threads; /* of a num_threads clause, where the call shows it; otherwise 0 */

    /* For the hooks, and zero at first. */
    void (*thread_starts)(const struct fork *fork); /* runs on each thread of the team, if set */
    void *state;
    int usual_threads;
};

void fork_begins(struct fork *fork);
void fork_ends(const struct fork *fork);
