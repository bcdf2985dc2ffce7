/* Blocks that are too small for pages of their own, each on a NUMA node. Thread-safe. */
#pragma once

#include <stddef.h>

enum { NODE_HEAP_MOST = 64 << 10 };

/* Whole cache lines with any contents, for 1 to NODE_HEAP_MOST bytes; NULL if there is no memory.
 * `node` indexes machine_of_process()'s nodes. Where there is only one, this is the C heap. */
void *node_heap_alloc(size_t size, unsigned node);
void node_heap_free(void *memory);
