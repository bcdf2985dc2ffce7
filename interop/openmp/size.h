/* Gives each parallel region the size that the program has chosen, or else the one that suits its
 * cores. */
#pragma once

#include "interop/openmp/runtime.h"

struct fork {
    const struct openmp *openmp;
    bool is_placed;     /* each thread must call fork_join() and fork_leave() */
    bool is_direct;     /* the caller is to run the body itself, without the runtime */
    bool was_dynamic;   /* dynamic adjustment is off for the region, and on again after it */
    int former_threads; /* OpenMP's setting, if that has been changed for this region */
    int given_threads;  /* and what it has been changed to, or would have been */
    void *team;
};

/* The body tells whose region it is; a return address would not, after a tail call. `threads` is
 * from a num_threads clause, where the call shows it; otherwise 0. */
void fork_begins(struct fork *fork, uintptr_t body, enum openmp_interface interface,
                 unsigned threads);
void fork_join(const struct fork *fork);
void fork_leave(const struct fork *fork);
void fork_ends(const struct fork *fork);
