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

#include "../record/graph.h"

enum { MAX_SINKS = 2 * PFB_MAX_FIELDS };

/* What takes in the blocks of a field: a fold or an output. */
struct block_sink {
    unsigned input;
    unsigned fold;   /* a node, or 0 */
    unsigned output; /* if there is no fold */
    /* Folds across steps that it waits for, one after the other. Each epoch visits every step. */
    unsigned epoch;
    unsigned level;    /* the same for the folds inside a step */
    bool repeated;     /* the fold also runs in an earlier epoch */
    bool last_segment; /* it waits for a fold along the walked axis */
};

/* The planes between the subgrids along an axis, where all inputs have the same, or those of an
 * output that is split and as large. */
struct subgrid_borders {
    bool shared, written;
    unsigned axis;
    size_t layout, skip, widest;
};

struct pass_plan {
    size_t extent[PFB_AXES];
    unsigned whole;  /* the axes that each segment spans */
    unsigned walked; /* the axis that is cut into the segments of each task, as a set; or none */
    struct subgrid_borders borders[3];
    size_t block_cells;
    size_t task_shape[PFB_AXES]; /* of a segment, at most */
    size_t task_counts[PFB_AXES];
    size_t task_cuts[PFB_AXES]; /* task_counts + 1 indices in the heap */
    bool live[PFB_MAX_FIELDS + 1];
    unsigned sink_count;
    struct block_sink sinks[MAX_SINKS]; /* by epoch, level and shape */
};

static inline bool is_summary(const struct field_output *output)
{
    return output->kind == SUMMARY || output->kind == STEP_SUMMARIES;
}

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

/* For a plan that knows its live nodes and its axes. False if there are too many. */
bool plan_list_sinks(struct field_graph *graph, uint32_t outputs, struct pass_plan *plan);

/* The end of the sinks that take the same blocks as sink `first`. */
unsigned plan_sweep_end(const struct field_graph *graph, const struct pass_plan *plan,
                        unsigned first);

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
