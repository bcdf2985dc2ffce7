/* How a pass over the inputs is cut into tasks, and tasks into blocks.
 *
 * A task spans every axis that a reduction folds, and visits its blocks in rising order. So each
 * result cell takes in its values in the order of their indices, whatever the cuts are. That leaves
 * the cuts free to follow the files, the cache and the number of cores.
 *
 * Of reductions in a row, a task would so hold all of the inner result that the outer one spans.
 * Instead it walks along y or z in segments, and holds the inner result for one segment at a time.
 */
#pragma once

#include "sinks.h"

/* Plans a pass for as many of the `pending` outputs as go well together, and clears their bits. */
bool plan_pass(pfb_pipeline *pipeline, uint32_t *pending, unsigned cores, struct pass_plan *plan);

size_t plan_task_count(const struct pass_plan *plan);
size_t plan_segment_count(const struct pass_plan *plan);
struct cell_box plan_segment(const struct field_graph *graph, const struct pass_plan *plan,
                             size_t task, size_t segment);

/* The part of a field of `shape` that a segment deals with in one step. */
struct cell_box plan_region(const struct pass_plan *plan, const struct cell_box *segment,
                            const size_t *shape, size_t step);

/* The most cells that a segment holds of a fold's result. */
size_t plan_tile_cells(const struct pass_plan *plan, const size_t *shape);

/* How a sweep cuts a region. */
struct blocking {
    size_t most[3];
    bool on_borders[3];
    bool by_rows; /* a row is finished before others are begun */
};

struct blocking plan_blocking(const struct field_graph *graph, const struct pass_plan *plan,
                              unsigned first, unsigned end, const size_t *region);

/* The length of the piece that starts at `position`: it ends by `end`, on a border if it can. */
size_t plan_piece(const struct field_graph *graph, const struct subgrid_borders *borders,
                  size_t position, size_t end, size_t most);
