/* Storing blocks in the caller's buffer, which may be in another process. */
#pragma once

#include "../record/graph.h"

void store_in_memory(const struct field_graph *graph, const struct field_output *output,
                     const struct cell_box *block, const double *cells, struct pfb_fault *fault);
