/* The order of places that moves the fewest elements. Pure. */
#pragma once

#include "dist/layout/layout.h"

/* Where some arrays lie now. */
struct holding {
    const struct layout *layout;
    size_t arrays;
};

/* Reorder all places but the first, for spreading the holdings over them.
 *
 * The order is the best there is if the places after the first have equal cores, or if there are at
 * most 8 in all. Otherwise the problem is one of scheduling, and the order is a good one: never
 * worse than the given one, and no exchange of equal places improves it. The given order stands if
 * none is better, or if there is no memory to look for one. */
void order_places(const struct holding *holdings, size_t count, struct place_list *coming);
