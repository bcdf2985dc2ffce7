/* Objects that a thread may still reach after their end, through a handle that it has just looked
 * up. They are never freed, only used again, so that it can look and see that it is too late. */
#pragma once

#include <stddef.h>

struct recycled;

struct recycling {
    size_t size;
    struct recycled *unused;
};

/* An object as it was given back, or a zeroed one, aligned to a cache line. NULL if no memory. */
void *recycle_take(struct recycling *recycling);
void recycle_give(struct recycling *recycling, void *object);
