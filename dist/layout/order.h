/* The order of places that moves the fewest elements. Pure. */
#pragma once

#include "dist/layout/layout.h"

/* A present layout, and how many arrays have it. */
struct array_usage {
    const struct array_layout *layout;
    size_t arrays;
};

/* Reorder all places but the first, so that laying these arrays out on them moves few elements.
 *
 * The order is the best there is if the places after the first have equal cores, or if there are at
 * most 8 in all. Otherwise the problem is one of scheduling, and the order is a good one: never
 * worse than the given one, and no exchange of equal places improves it. The given order stands if
 * none is better, or if there is no memory to look for one. */
void order_places(const struct array_usage *usages, size_t count, struct place_list *coming);
