/* Arrays that are freed together, and checked together for lack of memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zero is empty. */
struct buffers {
    struct buffer_link *last;
    bool failed; /* one of them could not be had */
};

/* Zeroed, and aligned for any number or pointer. NULL without memory. */
void *buffers_add(struct buffers *buffers, size_t count, size_t size);

/* Leaves it empty. */
void buffers_free(struct buffers *buffers);
