#include "workspace.h"

#include <claims/place.h>
#include <stdlib.h>
#include <unistd.h>

struct buffer_allocator {
    double *memory; /* NULL while it is only measured */
    size_t used;
};

/* With slack for the kernels, which also keeps buffers from sharing their sets in the cache. */
static double *allocate(struct buffer_allocator *allocator, size_t cells)
{
    const size_t first = allocator->used + ROW_LANES;
    allocator->used = first + (divide_up(cells, ROW_LANES) + 1) * ROW_LANES;
    return allocator->memory == NULL ? NULL : allocator->memory + first;
}

static size_t lay_out(struct workspace *workspace)
{
    const struct field_graph *graph = workspace->graph;
    const struct pass_plan *plan = workspace->share->plan;
    struct buffer_allocator allocator = {workspace->memory, 0};
    for (unsigned id = 1; id <= graph->node_count; id++) {
        if (!plan->live[id])
            continue;
        struct node_state *state = &workspace->nodes[id];
        const size_t *shape = shape_of(graph, id);
        state->buffer = allocate(&allocator, smaller(plan->block_cells, cells_in(shape)));
        if (is_fold(&graph->nodes[id])) {
            state->fold.values = allocate(&allocator, plan_tile_cells(plan, shape));
            state->fold.marks = allocate(&allocator, plan_tile_cells(plan, shape));
        }
        if (has_axis(graph->nodes[id].axes, PFB_X))
            state->fold.lanes = allocate(&allocator, plan->block_cells);
    }
    for (const struct block_sink *sink = plan->sinks; sink < plan->sinks + plan->sink_count; sink++)
        if (sink->fold == 0 && is_summary(&graph->outputs[sink->output]))
            workspace->outputs[sink->output].lanes = allocate(&allocator, plan->block_cells);
    workspace->encoded = allocate(&allocator, plan->block_cells);
    return allocator.used * sizeof(double);
}

size_t workspace_footprint(const struct field_graph *graph, const struct pass_plan *plan)
{
    enum { STACK = 128 << 10 };
    struct workspace measured = {.share = &(struct pass_state){.plan = plan}, .graph = graph};
    return lay_out(&measured) + sizeof measured + STACK;
}

struct workspace *workspace_create(struct pass_state *share)
{
    struct workspace *workspace = calloc(1, sizeof *workspace);
    if (workspace == NULL)
        return NULL;
    workspace->share = share;
    workspace->graph = share->graph;
    workspace->kernels = kernels_best();
    workspace->memory_size = lay_out(workspace);
    workspace->memory = claim_alloc(claim_here(), workspace->memory_size);
    if (workspace->memory == NULL) {
        free(workspace);
        return NULL;
    }
    lay_out(workspace);
    return workspace;
}

static void merge_totals(struct pass_state *share, struct output_state *state)
{
    if (state->tally.count + state->tally.missing == 0)
        return;
    (void)pthread_mutex_lock(&share->lock);
    tally_merge(&share->results->tallies[state->tally_index], &state->tally);
    (void)pthread_mutex_unlock(&share->lock);
    state->tally = (struct cell_totals){0};
}

struct cell_totals *workspace_tally(struct workspace *workspace, unsigned output, size_t index)
{
    struct output_state *state = &workspace->outputs[output];
    if (state->tally_index != index)
        merge_totals(workspace->share, state);
    state->tally_index = index;
    return &state->tally;
}

static void close_files(struct workspace *workspace)
{
    const struct field_graph *graph = workspace->graph;
    for (unsigned id = 1; id <= graph->node_count; id++)
        if (workspace->nodes[id].file != NULL)
            (void)close(workspace->nodes[id].fd);
    /* A network file system reports failed writes only now. */
    for (unsigned i = 0; i < graph->output_count; i++)
        if (workspace->outputs[i].open && close(workspace->outputs[i].fd) != 0)
            fail_errno(&workspace->fault, "write", in_heap(graph, graph->outputs[i].file.name));
}

void workspace_destroy(struct workspace *workspace)
{
    struct pass_state *share = workspace->share;
    close_files(workspace);
    for (unsigned i = 0; i < share->graph->output_count; i++)
        merge_totals(share, &workspace->outputs[i]);
    (void)pthread_mutex_lock(&share->lock);
    share->results->bytes_read += workspace->bytes_read;
    for (unsigned id = 1; id <= share->graph->node_count; id++)
        share->results->skipped[id] += workspace->nodes[id].skipped;
    if (share->fault->status == CLAIM_OK)
        *share->fault = workspace->fault;
    (void)pthread_mutex_unlock(&share->lock);
    claim_free(workspace->memory, workspace->memory_size);
    free(workspace);
}
