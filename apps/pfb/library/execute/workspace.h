/* The memory and the open files with which one core runs the tasks of a pass. */
#pragma once

#include "../base/tally.h"
#include "../files/transfer.h"
#include "fold.h"
#include "plan.h"

#include <claims/view.h>
#include <pthread.h>

/* What the cores of a place share during a pass. */
struct pass_state {
    const struct field_graph *graph;
    const struct pass_plan *plan;
    pthread_mutex_t lock; /* guards what follows */
    struct pass_results *results;
    struct pfb_fault *fault;
};

struct node_state {
    double *buffer;
    struct cell_box box; /* that `cells` holds; it starts empty */
    struct cells cells;
    struct fold_state fold;
    const struct grid_file *file; /* that is open */
    int fd;
    uint64_t skipped;
};

struct output_state {
    double *lanes;
    struct cell_totals tally; /* not yet merged into the results */
    size_t tally_index;
    bool open;
    int fd;
    size_t unsent; /* bytes written since it last had the file sent to disk */
};

struct workspace {
    struct pass_state *share;
    const struct field_graph *graph;
    const struct kernels *kernels;
    struct pfb_fault fault;
    double *memory, *encoded;
    size_t memory_size;
    uint64_t bytes_read;
    struct node_state nodes[PFB_MAX_FIELDS + 1];
    struct output_state outputs[PFB_MAX_OUTPUTS];
};

/* The bytes that each core needs to take part in the pass. */
size_t workspace_footprint(const struct field_graph *graph, const struct pass_plan *plan);

/* NULL if there is no memory. */
struct workspace *workspace_create(struct pass_state *share);

/* Merges its results, and any failure. */
void workspace_destroy(struct workspace *workspace);

/* The tally in which the workspace gathers what belongs in tally `index` of the results. */
struct cell_totals *workspace_tally(struct workspace *workspace, unsigned output, size_t index);

/* The cells of a block of `node`. They last until the node is asked for another block. */
struct cells workspace_evaluate(struct workspace *workspace, unsigned node,
                                const struct cell_box *block);

/* Runs a task. False after a failure, which is in `fault`. */
bool workspace_run(struct workspace *workspace, size_t task);

static inline claim_view view_of_box(claim_array array, size_t dims, const struct cell_box *box)
{
    size_t first[CLAIM_MAX_DIMS] = {0}, shape[CLAIM_MAX_DIMS] = {0};
    for (size_t dim = 0; dim < dims; dim++) {
        first[dim] = box->first[dims - 1 - dim];
        shape[dim] = box->count[dims - 1 - dim];
    }
    return claim_view_box(claim_view_of(array), first, shape);
}
