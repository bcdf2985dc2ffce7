/* Objects that a thread may still reach after their end, as through a handle that it has just
 * looked up. They are reused but never freed, so such a thread can safely read one and find that it
 * has ended.
 *
 * The child of a fork reuses none of its parent's, whose locks may be held for ever. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { CACHE_LINE = 64 };

struct recycled;

struct recycling {
    size_t size;
    struct recycled *unused;
    unsigned forks; /* the count of forks when `unused` was last valid */
};

/* An object as it was given back, or a zeroed one, aligned to a cache line. NULL if no memory. */
void *recycle_take(struct recycling *recycling);

/* The same, but of those given back only one that fits. */
void *recycle_take_fitting(struct recycling *recycling,
                           bool (*fits)(const void *object, unsigned need), unsigned need);

void recycle_give(struct recycling *recycling, void *object);
