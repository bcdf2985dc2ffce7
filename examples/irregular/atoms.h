/* Lennard-Jones atoms in a periodic square of cells. A dense slab drifts through a thin gas. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The position counts from the corner of its cell. */
struct atom {
    double x, y, vx, vy;
};

struct atom_list {
    const struct atom *atoms;
    size_t count;
};

enum { MOST_AT_START = 4, STEPS_IN_A_ROUND = 24 }; /* even, for programs that swap two arrays */

/* Returns how many atoms the cell starts with. */
size_t atoms_at_start(size_t row, size_t column, size_t side, struct atom *atoms);

/* One step of an atom in the middle of 3 x 3 cells. `down` and `right` get the offset of its new
 * cell, from -1 to 1. */
struct atom atom_step(struct atom atom, const struct atom_list around[9], int *down, int *right);

/* What a cell with so many atoms costs, in about the time of an empty one. */
static inline double cell_cost(size_t count)
{
    return 1 + (double)(count * (4 + 3 * count));
}
