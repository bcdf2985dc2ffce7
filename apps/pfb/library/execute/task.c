/* Running a task: its blocks go, in rising order, to the folds and outputs that take them. */
#include "../files/format.h"
#include "to_memory.h"
#include "workspace.h"

#include <claims/activity.h>
#include <claims/interrupt.h>
#include <fcntl.h>

struct task_segment {
    struct cell_box box;
    bool is_first, is_last;
};

/* Sinks that take the same blocks, in one step of a segment. */
struct sink_group {
    struct workspace *workspace;
    const struct task_segment *segment;
    unsigned first, end;
    const size_t *shape;
    struct cell_box region;
};

/* Whether this segment should handle the field. If the field has one cell along an axis, every
 * segment along that axis meets the cell. The first handles it, unless its value is known only in
 * the last. */
static bool owns(const struct sink_group *sweep)
{
    const struct pass_plan *plan = sweep->workspace->share->plan;
    const unsigned excused = plan->sinks[sweep->first].last_segment ? plan->walked : 0;
    for (unsigned axis = 0; axis < PFB_AXES; axis++)
        if (sweep->shape[axis] == 1 && sweep->segment->box.first[axis] > 0 &&
            !has_axis(excused, axis))
            return false;
    return true;
}

/* Whether a fold takes its first cells in this sweep, and whether its last. */
static bool opens(const struct sink_group *sweep, const struct field_node *node)
{
    return is_fold(node) && (sweep->region.first[PFB_T] == 0 || !has_axis(node->axes, PFB_T)) &&
           (sweep->segment->is_first || !(node->axes & sweep->workspace->share->plan->walked));
}

static bool closes(const struct sink_group *sweep, const struct field_node *node)
{
    const bool is_last_step = box_end(&sweep->region, PFB_T) == sweep->shape[PFB_T];
    return is_fold(node) && (is_last_step || !has_axis(node->axes, PFB_T)) &&
           (sweep->segment->is_last || !(node->axes & sweep->workspace->share->plan->walked));
}

/* The sum of a row has a fixed order, and the sum of the rows is exact. */
static void summarize(struct workspace *workspace, struct cell_totals *tally, double *lanes,
                      const struct cell_rows *rows)
{
    const size_t count = rows->count * rows->width;
    workspace->kernels->fold_along(PFB_SUM, lanes, rows);
    if (rows->first + rows->width == rows->length)
        claim_total_add(&tally->sum, lanes, rows->count);
    const struct extremes extremes = workspace->kernels->extremes(rows->cells, count);
    tally_extremes(tally, extremes.min, extremes.max, count - extremes.missing);
    tally->missing += extremes.missing;
}

static void write_block(struct workspace *workspace, unsigned index, const struct cell_box *block)
{
    const struct field_graph *graph = workspace->graph;
    const struct field_output *output = &graph->outputs[index];
    struct output_state *state = &workspace->outputs[index];
    const char *name = in_heap(graph, output->file.name);
    if (!state->open)
        state->fd = open(in_heap(graph, output->file.path), O_WRONLY | O_CLOEXEC);
    state->open = state->fd >= 0 || fail_errno(&workspace->fault, "write", name);
    const size_t *shape = shape_of(graph, output->node);
    const size_t step_bytes = cells_in(shape) / shape[PFB_T] * sizeof(double);
    const struct open_file file = {state->fd, true, name, block->first[PFB_T] * step_bytes,
                                   output->format == PFB_FORMAT ? format_subgrid_header : NULL};
    if (state->open)
        transfer_box(&file, in_heap(graph, output->file.layout), block, workspace->encoded,
                     &workspace->fault);
    state->unsent += cells_in(block->count) * sizeof(double);
}

/* The disk works while the cores do, so the sync at the end finds little left, and any error. */
static void write_behind(struct workspace *workspace)
{
    enum { LEAST_BYTES = 512 << 10 };
    for (unsigned i = 0; i < workspace->graph->output_count; i++) {
        struct output_state *state = &workspace->outputs[i];
        if (state->unsent < LEAST_BYTES || workspace->graph->outputs[i].format == CSV_FORMAT)
            continue;
        (void)sync_file_range(state->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        state->unsent = 0;
    }
}

static void emit(struct workspace *workspace, unsigned index, const struct cell_box *block)
{
    const struct field_output *output = &workspace->graph->outputs[index];
    const struct cells cells = workspace_evaluate(workspace, output->node, block);
    const size_t step = output->kind == STEP_SUMMARIES ? block->first[PFB_T] : 0;
    struct cell_totals *tally = workspace_tally(workspace, index, output->tally + step);
    if (is_summary(output)) {
        const struct cell_rows rows =
            rows_of(cells, block, shape_of(workspace->graph, output->node)[PFB_X]);
        summarize(workspace, tally, workspace->outputs[index].lanes, &rows);
        return;
    }
    tally->missing += workspace->kernels->encode(workspace->encoded, cells, cells_in(block->count),
                                                 output->fill, output->swapped);
    if (workspace->fault.status != CLAIM_OK)
        return;
    if (output->kind == TO_FILE)
        write_block(workspace, index, block);
    else if (output->kind == TO_MEMORY)
        store_in_memory(workspace->graph, output, block, workspace->encoded, &workspace->fault);
    else
        succeeded(&workspace->fault,
                  claim_view_put(view_of_box(output->array, output->array_dims, block),
                                 workspace->encoded));
}

static void feed(const struct sink_group *sweep, const struct block_sink *sink,
                 const struct cell_box *block)
{
    struct workspace *workspace = sweep->workspace;
    if (sink->fold == 0) {
        if (owns(sweep))
            emit(workspace, sink->output, block);
        return;
    }
    const struct field_node *node = &workspace->graph->nodes[sink->fold];
    struct cells inputs[MAX_INPUTS];
    for (unsigned i = 0; i < input_count(node); i++)
        inputs[i] = workspace_evaluate(workspace, node->inputs[i], block);
    fold_block(&workspace->nodes[sink->fold].fold, node, workspace->kernels, inputs, block,
               sweep->shape[PFB_X]);
}

/* `depth` axes of `block` are chosen. Unless rows come first, columns do: then a fold along z or y
 * keeps working on one part of its tile, which stays in the cache. */
static void visit(const struct sink_group *sweep, const struct blocking *blocking,
                  struct cell_box *block, unsigned depth)
{
    struct workspace *workspace = sweep->workspace;
    const struct pass_plan *plan = workspace->share->plan;
    if (depth == 3) {
        for (unsigned i = sweep->first; i < sweep->end; i++)
            feed(sweep, &plan->sinks[i], block);
        claim_yield();
        if (claim_interrupted())
            fail(&workspace->fault, CLAIM_INTERRUPTED, "the pipeline was interrupted");
        return;
    }
    const unsigned axis = blocking->by_rows ? PFB_Z - depth : depth;
    const struct subgrid_borders *borders =
        blocking->on_borders[axis] ? &plan->borders[axis] : NULL;
    const size_t end = box_end(&sweep->region, axis);
    for (size_t at = sweep->region.first[axis]; at < end && workspace->fault.status == CLAIM_OK;
         at += block->count[axis]) {
        block->first[axis] = at;
        block->count[axis] = plan_piece(workspace->graph, borders, at, end, blocking->most[axis]);
        visit(sweep, blocking, block, depth + 1);
    }
}

static void run_sweep(struct sink_group *sweep, size_t step)
{
    struct workspace *workspace = sweep->workspace;
    const struct field_graph *graph = workspace->graph;
    const struct pass_plan *plan = workspace->share->plan;
    const struct block_sink *first = &plan->sinks[sweep->first], *end = &plan->sinks[sweep->end];
    sweep->region = plan_region(plan, &sweep->segment->box, sweep->shape, step);

    for (const struct block_sink *sink = first; sink < end; sink++) {
        const struct field_node *node = &graph->nodes[sink->fold];
        if (opens(sweep, node))
            fold_begin(&workspace->nodes[sink->fold].fold, node,
                       box_within(sweep->region, node->grid.shape));
    }
    const struct blocking blocking =
        plan_blocking(graph, plan, sweep->first, sweep->end, sweep->region.count);
    struct cell_box block = sweep->region;
    visit(sweep, &blocking, &block, 0);
    for (const struct block_sink *sink = first; sink < end; sink++) {
        const struct field_node *node = &graph->nodes[sink->fold];
        if (!closes(sweep, node))
            continue;
        struct node_state *state = &workspace->nodes[sink->fold];
        const uint64_t skipped = fold_finish(&state->fold, node, sweep->shape);
        state->skipped += !sink->repeated && owns(sweep) ? skipped : 0;
    }
}

/* Runs the sweeps of the epoch that starts at sink `first`, and returns the sink after them. */
static unsigned run_step(struct workspace *workspace, const struct task_segment *segment,
                         unsigned first, size_t step)
{
    const struct pass_plan *plan = workspace->share->plan;
    const unsigned epoch = plan->sinks[first].epoch;
    while (first < plan->sink_count && plan->sinks[first].epoch == epoch) {
        struct sink_group sweep = {workspace, segment, first,
                                   plan_sweep_end(workspace->graph, plan, first),
                                   .shape = shape_of(workspace->graph, plan->sinks[first].input)};
        if (workspace->fault.status == CLAIM_OK &&
            (segment->is_last || !plan->sinks[first].last_segment) &&
            (step < sweep.shape[PFB_T] || step == segment->box.first[PFB_T]))
            run_sweep(&sweep, step);
        first = sweep.end;
    }
    return first;
}

static void run_segment(struct workspace *workspace, const struct task_segment *segment)
{
    const struct pass_plan *plan = workspace->share->plan;
    for (unsigned first = 0, next = plan->sink_count; first < plan->sink_count; first = next)
        for (size_t step = segment->box.first[PFB_T]; step < box_end(&segment->box, PFB_T); step++)
            next = run_step(workspace, segment, first, step);
}

bool workspace_run(struct workspace *workspace, size_t task)
{
    const struct pass_plan *plan = workspace->share->plan;
    const size_t segments = plan_segment_count(plan);
    for (size_t i = 0; i < segments && workspace->fault.status == CLAIM_OK; i++)
        run_segment(workspace, &(struct task_segment){plan_segment(workspace->graph, plan, task, i),
                                                      i == 0, i + 1 == segments});
    write_behind(workspace);
    return workspace->fault.status == CLAIM_OK;
}
