/* Memory in whole pages, on a NUMA node. Nodes index machine_of_process()'s nodes. */
#pragma once

#include <claims/types.h>

/* Zeroed pages that prefer `node`, huge ones if `size` is large. NULL, with the cause, on failure.
 * A refused placement is no failure: pages then lie where they are first touched. */
void *memory_alloc(size_t size, unsigned node);
void memory_free(void *memory, size_t size);
