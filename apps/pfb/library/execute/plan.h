/* How a pass over the inputs is cut into tasks, and tasks into blocks.
 *
 * A task spans every axis that a reduction folds, and visits its blocks in rising order. So each
 * result cell takes in its values in the order of their indices, whatever the cuts are. That leaves
 * the cuts free to follow the files, the cache and the number of cores.
 *
 * Of reductions in a row, a task would so hold all of the inner result that the outer one spans.
 * Instead it walks along y or z in legs, and holds the inner result for one leg at a time. */
#pragma once

#include "../record/graph.h"

enum { MAX_SINKS = 2 * PFB_MAX_FIELDS };

/* What takes in the blocks of a field: a fold or an output. */
struct sink {
    unsigned input;
    unsigned fold;   /* a node, or 0 */
    unsigned output; /* if there is no fold */
    /* Folds across steps that it waits for, one after the other. Each epoch visits every step. */
    unsigned epoch;
    unsigned level; /* the same for the folds inside a step */
    bool repeated;  /* the fold also runs in an earlier epoch */
    bool last_leg;  /* it waits for a fold along the walked axis */
};

/* The planes between the subgrids along an axis, where all inputs have the same, or those of an
 * output that is split and as large. */
struct seams {
    bool shared, written;
    unsigned axis;
    size_t layout, skip, widest;
};

struct plan {
    size_t extent[PFB_AXES];
    unsigned whole;  /* the axes that each leg spans */
    unsigned walked; /* the axis that is cut into the legs of each task, as a set; or none */
    struct seams seams[3];
    size_t block_cells;
    size_t task_shape[PFB_AXES]; /* of a leg, at most */
    size_t task_counts[PFB_AXES];
    size_t task_cuts[PFB_AXES]; /* task_counts + 1 indices in the heap */
    bool live[PFB_MAX_FIELDS + 1];
    unsigned sink_count;
    struct sink sinks[MAX_SINKS]; /* by epoch, level and shape */
};

static inline bool is_summary(const struct output *output)
{
    return output->kind == SUMMARY || output->kind == STEP_SUMMARIES;
}

/* Plans a pass for as many of the `pending` outputs as go well together, and clears their bits. */
bool plan_pass(pfb_pipeline *pipeline, uint32_t *pending, unsigned cores, struct plan *plan);

size_t plan_task_count(const struct plan *plan);
size_t plan_leg_count(const struct plan *plan);
struct box plan_leg(const struct graph *graph, const struct plan *plan, size_t task, size_t leg);

/* The part of a field of `shape` that a leg deals with in one step. */
struct box plan_region(const struct plan *plan, const struct box *leg, const size_t *shape,
                       size_t step);

/* The most cells that a leg holds of a fold's result. */
size_t plan_tile_cells(const struct plan *plan, const size_t *shape);

/* For a plan that knows its live nodes and its axes. False if there are too many. */
bool plan_list_sinks(struct graph *graph, uint32_t outputs, struct plan *plan);

/* The end of the sinks that take the same blocks as sink `first`. */
unsigned plan_sweep_end(const struct graph *graph, const struct plan *plan, unsigned first);

/* How a sweep cuts a region. */
struct blocking {
    size_t most[3];
    bool on_seams[3];
    bool by_rows; /* a row is finished before others are begun */
};

struct blocking plan_blocking(const struct graph *graph, const struct plan *plan, unsigned first,
                              unsigned end, const size_t *region);

/* The length of the piece that starts at `position`: it ends by `end`, on a seam if it can. */
size_t plan_piece(const struct graph *graph, const struct seams *seams, size_t position, size_t end,
                  size_t most);
