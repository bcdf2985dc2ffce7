/* The plan of one pass over the inputs; plan.h explains the cuts. */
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
