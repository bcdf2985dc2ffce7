/* The intervals that cover a range. Those that splitting cannot improve are kept only as sums. */
#pragma once

#include "kronrod.h"

#include <stddef.h>

struct totals {
    long double value, magnitude, error;
    double hidden; /* may be infinite, which is slow in a long double */
    long double noise_squared;
};

/* All zeroes is an empty mesh. */
struct mesh {
    /* Invariant: the rule has been applied to open[0, known), and not yet to open[known, count). */
    struct interval *open;
    size_t known, count, capacity;
    bool out_of_memory; /* an interval was lost */

    struct totals closed;
    struct interval worst_narrow; /* among those closed for being too narrow to split */
};

void mesh_finish(struct mesh *mesh);

/* Add an interval that the rule has been applied to, before any that it has not. */
void mesh_add_known(struct mesh *mesh, const struct interval *interval);

/* Add [low, high] in equal parts, or whole if it is too narrow for that. `hidden` is the most
 * that it may hide. */
void mesh_add_parts(struct mesh *mesh, double low, double high, unsigned parts, double hidden);

/* Once the rule has been applied to all: close what is settled, and add up what stays open.
 * Returns an interval whose value is NaN, if there is one; the mesh is then of no further use. */
const struct interval *mesh_review(struct mesh *mesh, struct totals *open);

/* Split the intervals whose error, with what may be hidden, is above `threshold`, unless the parts
 * would cost more than `most` evaluations. */
bool mesh_split(struct mesh *mesh, double threshold, size_t most);
