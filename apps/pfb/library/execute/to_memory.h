/* Storing blocks in the caller's buffer, which may be in another process. */
#pragma once

#include "../record/graph.h"

void store_in_memory(const struct graph *graph, const struct output *output,
                     const struct box *block, const double *cells, struct fault *fault);
