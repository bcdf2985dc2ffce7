#include "workspace.h"

#include <claims/place.h>
#include <stdlib.h>
#include <unistd.h>

struct carving {
    double *memory; /* NULL while it is only measured */
    size_t used;
};

/* With slack for the kernels, which also keeps buffers from sharing their sets in the cache. */
static double *carve(struct carving *carving, size_t cells)
{
    const size_t first = carving->used + ROW_LANES;
    carving->used = first + (divide_up(cells, ROW_LANES) + 1) * ROW_LANES;
    return carving->memory == NULL ? NULL : carving->memory + first;
}

static size_t lay_out(struct workspace *workspace)
{
    const struct graph *graph = workspace->graph;
    const struct plan *plan = workspace->share->plan;
    struct carving carving = {workspace->memory, 0};
    for (unsigned id = 1; id <= graph->node_count; id++) {
        if (!plan->live[id])
            continue;
        struct node_state *state = &workspace->nodes[id];
        const size_t *shape = shape_of(graph, id);
        state->buffer = carve(&carving, smaller(plan->block_cells, cells_in(shape)));
        if (is_fold(&graph->nodes[id])) {
            state->fold.values = carve(&carving, plan_tile_cells(plan, shape));
            state->fold.marks = carve(&carving, plan_tile_cells(plan, shape));
        }
        if (has_axis(graph->nodes[id].axes, PFB_X))
            state->fold.lanes = carve(&carving, plan->block_cells);
    }
    for (const struct sink *sink = plan->sinks; sink < plan->sinks + plan->sink_count; sink++)
        if (sink->fold == 0 && is_summary(&graph->outputs[sink->output]))
            workspace->outputs[sink->output].lanes = carve(&carving, plan->block_cells);
    workspace->encoded = carve(&carving, plan->block_cells);
    return carving.used * sizeof(double);
}

size_t workspace_footprint(const struct graph *graph, const struct plan *plan)
{
    enum { STACK = 128 << 10 };
    struct workspace measured = {.share = &(struct share){.plan = plan}, .graph = graph};
    return lay_out(&measured) + sizeof measured + STACK;
}

struct workspace *workspace_create(struct share *share)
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

static void hand_in(struct share *share, struct output_state *state)
{
    if (state->tally.count + state->tally.missing == 0)
        return;
    (void)pthread_mutex_lock(&share->lock);
    tally_merge(&share->findings->tallies[state->tally_index], &state->tally);
    (void)pthread_mutex_unlock(&share->lock);
    state->tally = (struct tally){0};
}

struct tally *workspace_tally(struct workspace *workspace, unsigned output, size_t index)
{
    struct output_state *state = &workspace->outputs[output];
    if (state->tally_index != index)
        hand_in(workspace->share, state);
    state->tally_index = index;
    return &state->tally;
}

static void close_files(struct workspace *workspace)
{
    const struct graph *graph = workspace->graph;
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
    struct share *share = workspace->share;
    close_files(workspace);
    for (unsigned i = 0; i < share->graph->output_count; i++)
        hand_in(share, &workspace->outputs[i]);
    (void)pthread_mutex_lock(&share->lock);
    share->findings->bytes_read += workspace->bytes_read;
    for (unsigned id = 1; id <= share->graph->node_count; id++)
        share->findings->skipped[id] += workspace->nodes[id].skipped;
    if (share->fault->status == CLAIM_OK)
        *share->fault = workspace->fault;
    (void)pthread_mutex_unlock(&share->lock);
    claim_free(workspace->memory, workspace->memory_size);
    free(workspace);
}
