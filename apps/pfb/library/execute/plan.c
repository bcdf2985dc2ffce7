#include "plan.h"

#include "../record/pipeline.h"
#include "kernels.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Bytes for all cores together and for one. Half is for blocks, half for results of folds. */
    SCRATCH = 20 << 20,
    MOST_SCRATCH = 10 << 20,
    LEAST_SCRATCH = 512 << 10,
    MOST_TILE_CELLS = 1 << 26,
    /* Each read has a fixed cost, so blocks are as large as a second-level cache allows. */
    MOST_BLOCK_CELLS = 1 << 16,
    LEAST_BLOCK_CELLS = 1 << 10,
    LEAST_TASK_CELLS = 1 << 10,
    /* Narrower subgrids are read several at a time. */
    LEAST_SEAM_WIDTH = 32,
    /* A shorter write costs more in the file system than in copying. */
    LONG_WRITE_CELLS = 1 << 13,
};

static size_t scratch_cells(unsigned cores)
{
    return larger(LEAST_SCRATCH, smaller(MOST_SCRATCH, SCRATCH / cores)) / sizeof(double);
}

/* Finds the live nodes, the whole axes and the extent. False if the shapes do not go together. */
static bool outline(const struct field_graph *graph, uint32_t outputs, struct pass_plan *plan)
{
    memset(plan, 0, sizeof *plan);
    for (unsigned i = 0; i < graph->output_count; i++)
        if (outputs >> i & 1) {
            plan->live[graph->outputs[i].node] = true;
            plan->whole |= is_summary(&graph->outputs[i]) ? 1U << PFB_X : 0;
        }
    unsigned uneven = 0;
    for (unsigned id = graph->node_count; id > 0; id--) {
        if (!plan->live[id])
            continue;
        for (unsigned i = 0; i < input_count(&graph->nodes[id]); i++)
            plan->live[graph->nodes[id].inputs[i]] = true;
        plan->whole |= graph->nodes[id].axes;
        for (unsigned axis = 0; axis < PFB_AXES; axis++) {
            const size_t ours = plan->extent[axis], theirs = shape_of(graph, id)[axis];
            uneven |= ours > 1 && theirs > 1 && ours != theirs ? 1U << axis : 0;
            plan->extent[axis] = larger(ours, theirs);
        }
    }
    for (unsigned axis = 0; axis < PFB_AXES; axis++)
        plan->task_shape[axis] = has_axis(plan->whole, axis) ? plan->extent[axis] : 1;
    return (uneven & ~plan->whole) == 0;
}

size_t plan_tile_cells(const struct pass_plan *plan, const size_t *shape)
{
    size_t cells = 1;
    for (unsigned axis = 0; axis < 3; axis++)
        cells *= smaller(shape[axis], plan->task_shape[axis]);
    return cells;
}

/* A fold keeps a value and a count for each cell. */
static size_t all_tile_cells(const struct field_graph *graph, const struct pass_plan *plan)
{
    size_t cells = 0;
    for (unsigned id = 1; id <= graph->node_count; id++)
        if (plan->live[id] && is_fold(&graph->nodes[id]))
            cells += 2 * plan_tile_cells(plan, shape_of(graph, id));
    return cells;
}

/* Folds along the axis must take their cells segment by segment, and not step by step. Their
 * results are ready only in the last segment, so they must not meet what extends along the axis. */
static bool can_walk(const struct field_graph *graph, const struct pass_plan *plan, unsigned axis)
{
    bool is_late[PFB_MAX_FIELDS + 1] = {0};
    for (unsigned id = 1; id <= graph->node_count; id++) {
        const struct field_node *node = &graph->nodes[id];
        if (!plan->live[id])
            continue;
        is_late[id] = has_axis(node->axes, axis);
        const size_t *input = shape_of(graph, node->inputs[0]);
        if (is_late[id] && (input[axis] == 1 || has_axis(node->axes, PFB_T) ||
                            (input[PFB_T] > 1 && has_axis(plan->whole, PFB_T))))
            return false;
        for (unsigned i = 0; i < input_count(node); i++)
            is_late[id] |= is_late[node->inputs[i]];
        const size_t length = node->grid.shape[axis];
        if (length > 1 && (is_late[id] || length != plan->extent[axis]))
            return false;
    }
    return true;
}

/* The axis that leaves least to hold, if any helps. */
static void choose_walk(const struct field_graph *graph, struct pass_plan *plan)
{
    size_t least = all_tile_cells(graph, plan);
    unsigned best = PFB_AXES;
    for (unsigned axis = PFB_Y; axis <= PFB_Z; axis++) {
        if (!has_axis(plan->whole, axis) || !can_walk(graph, plan, axis))
            continue;
        plan->task_shape[axis] = 1;
        const size_t cells = all_tile_cells(graph, plan);
        plan->task_shape[axis] = plan->extent[axis];
        best = cells < least ? axis : best;
        least = smaller(least, cells);
    }
    if (best == PFB_AXES)
        return;
    plan->walked = 1U << best;
    plan->whole &= ~plan->walked;
    plan->task_shape[best] = 1;
}

static size_t most_tasks(const struct pass_plan *plan)
{
    return cells_in(plan->extent) / cells_in(plan->task_shape);
}

static bool share_an_input(const struct field_graph *graph, const struct pass_plan *a,
                           const struct pass_plan *b)
{
    for (unsigned id = 1; id <= graph->node_count; id++)
        if (a->live[id] && b->live[id] && input_count(&graph->nodes[id]) == 0)
            return true;
    return false;
}

/* Sharing a pass must save reading, fit the memory, and leave as many cores with work. */
static bool go_together(const struct field_graph *graph, uint32_t these, uint32_t those,
                        unsigned cores)
{
    struct pass_plan a, b, both;
    outline(graph, these, &a);
    outline(graph, those, &b);
    return share_an_input(graph, &a, &b) && outline(graph, these | those, &both) &&
           most_tasks(&both) >= smaller(cores, larger(most_tasks(&a), most_tasks(&b))) &&
           all_tile_cells(graph, &both) <= scratch_cells(cores) / 2;
}

static bool same_cuts(const struct file_layout *a, const struct file_layout *b, unsigned axis)
{
    return a == b ||
           (a->bricks[axis] == b->bricks[axis] && memcmp(layout_cuts(a, axis), layout_cuts(b, axis),
                                                         a->bricks[axis] * sizeof(uint32_t)) == 0);
}

static size_t widest_brick(const struct file_layout *layout, unsigned axis)
{
    const uint32_t *cuts = layout_cuts(layout, axis);
    size_t widest = 0;
    for (size_t i = 0; i < layout->bricks[axis]; i++)
        widest = larger(widest, cuts[i + 1] - cuts[i]);
    return widest;
}

static const struct grid_file *split_output(const struct field_graph *graph,
                                            const struct pass_plan *plan)
{
    for (const struct block_sink *sink = plan->sinks; sink < plan->sinks + plan->sink_count;
         sink++) {
        const struct field_output *output = &graph->outputs[sink->output];
        if (sink->fold == 0 && output->kind == TO_FILE &&
            memcmp(shape_of(graph, output->node), plan->extent, sizeof plan->extent) == 0 &&
            ((const struct file_layout *)in_heap(graph, output->file.layout))->subgrid_count > 1)
            return &output->file;
    }
    return NULL;
}

static struct subgrid_borders find_borders(const struct field_graph *graph,
                                           const struct pass_plan *plan, unsigned axis)
{
    const struct grid_file *written = split_output(graph, plan);
    if (written != NULL)
        return (struct subgrid_borders){true, true, axis, written->layout,
                                        .widest =
                                            widest_brick(in_heap(graph, written->layout), axis)};
    struct subgrid_borders borders = {0};
    for (unsigned id = 1; id <= graph->node_count; id++) {
        const struct field_node *node = &graph->nodes[id];
        if (!plan->live[id] || node->kind != FILES || node->grid.shape[axis] == 1)
            continue;
        if (!borders.shared)
            borders = (struct subgrid_borders){
                true, false, axis, file_at(graph, node, 0)->layout, node->skip[axis], 0};
        for (size_t step = 0; step < node->grid.shape[PFB_T]; step++)
            if (node->skip[axis] != borders.skip ||
                !same_cuts(in_heap(graph, borders.layout),
                           in_heap(graph, file_at(graph, node, step)->layout), axis))
                return (struct subgrid_borders){0};
    }
    if (borders.shared)
        borders.widest = widest_brick(in_heap(graph, borders.layout), axis);
    return borders;
}

size_t plan_piece(const struct field_graph *graph, const struct subgrid_borders *borders,
                  size_t position, size_t end, size_t most)
{
    if (borders != NULL && borders->shared && end - position > most) {
        const struct file_layout *layout = in_heap(graph, borders->layout);
        const size_t brick = layout_brick(layout, borders->axis, position + most + borders->skip);
        const uint32_t *cuts = layout_cuts(layout, borders->axis) + brick;
        if (cuts[0] > position + borders->skip)
            return cuts[0] - borders->skip - position;
        if (cuts[1] > position + most + borders->skip)
            end = smaller(end, cuts[1] - borders->skip);
    }
    return divide_up(end - position, divide_up(end - position, most));
}

/* Extend a block along `axis` up to `length`, as far as its size allows. A row counts as at least
 * ROW_LANES cells. */
static void stretch(const struct pass_plan *plan, size_t block[3], unsigned axis, size_t length)
{
    size_t room = plan->block_cells;
    for (unsigned other = 0; other < 3; other++)
        if (other != axis)
            room /= larger(block[other], other == PFB_X ? ROW_LANES : 1);
    block[axis] = larger(1, smaller(length, room));
}

struct blocking plan_blocking(const struct field_graph *graph, const struct pass_plan *plan,
                              unsigned first, unsigned end, const size_t *region)
{
    struct blocking blocking = {.most = {1, 1, 1}, .on_borders = {true, true, true}};
    for (const struct block_sink *sink = &plan->sinks[first]; sink < &plan->sinks[end]; sink++) {
        const bool summary = sink->fold == 0 && is_summary(&graph->outputs[sink->output]);
        blocking.by_rows |= summary || has_axis(graph->nodes[sink->fold].axes, PFB_X);
        /* Short writes cost far more than short reads. */
        blocking.on_borders[PFB_X] &= summary || sink->fold != 0 || plan->borders[PFB_X].written;
    }
    /* A block fills a subgrid before it takes in the next, as that is one stretch of the file. */
    for (unsigned axis = 0; axis < 3; axis++) {
        const struct subgrid_borders *borders = &plan->borders[axis];
        size_t length = blocking.on_borders[axis] && borders->shared ? borders->widest : SIZE_MAX;
        /* Once its writes are long, a wider block makes the reads longer too. */
        if (borders->written && axis == PFB_Z)
            length = smaller(
                length, divide_up(LONG_WRITE_CELLS, blocking.most[PFB_X] * blocking.most[PFB_Y]));
        stretch(plan, blocking.most, axis, smaller(region[axis], length));
    }
    for (unsigned axis = 0; axis < 3; axis++)
        if (plan->borders[axis].widest < LEAST_SEAM_WIDTH || plan->borders[axis].written)
            stretch(plan, blocking.most, axis, region[axis]);
    return blocking;
}

static size_t count_pieces(const struct field_graph *graph, const struct pass_plan *plan,
                           unsigned axis, size_t *cuts)
{
    const size_t extent = plan->extent[axis], most = plan->task_shape[axis];
    const struct subgrid_borders *borders = most < extent && axis < 3 ? &plan->borders[axis] : NULL;
    size_t count = 0;
    for (size_t position = 0; position < extent;) {
        position += plan_piece(graph, borders, position, extent, most);
        count++;
        if (cuts != NULL)
            cuts[count] = position;
    }
    return count;
}

static void count_tasks(const struct field_graph *graph, struct pass_plan *plan)
{
    for (unsigned axis = 0; axis < PFB_AXES; axis++)
        plan->task_counts[axis] = count_pieces(graph, plan, axis, NULL);
}

size_t plan_segment_count(const struct pass_plan *plan)
{
    return plan->walked != 0 ? plan->task_counts[__builtin_ctz(plan->walked)] : 1;
}

size_t plan_task_count(const struct pass_plan *plan)
{
    return cells_in(plan->task_counts) / plan_segment_count(plan);
}

static bool is_balanced(const struct pass_plan *plan, size_t cores)
{
    const size_t tasks = plan_task_count(plan);
    return cores == 1 ||
           cells_in(plan->task_shape) * plan_segment_count(plan) <= LEAST_TASK_CELLS ||
           (tasks >= 2 * cores && 10 * tasks >= 9 * divide_up(tasks, cores) * cores);
}

static bool halve_segments(const struct field_graph *graph, struct pass_plan *plan,
                           unsigned kept_axes)
{
    for (unsigned axis = 3; axis-- > 0;)
        if (!has_axis(kept_axes, axis) && plan->task_shape[axis] > 1) {
            plan->task_shape[axis] = divide_up(plan->task_shape[axis], 2);
            count_tasks(graph, plan);
            return true;
        }
    return false;
}

/* A segment starts as a block, stretched along the whole axes and along x for the sake of writing.
 */
static void shape_tasks(const struct field_graph *graph, unsigned cores, struct pass_plan *plan)
{
    size_t buffers = 1 + plan->sink_count;
    for (unsigned id = 1; id <= graph->node_count; id++)
        buffers += plan->live[id];
    const size_t half = scratch_cells(cores) / 2;
    plan->block_cells = smaller(MOST_BLOCK_CELLS, cells_in(plan->extent) + ROW_LANES);
    plan->block_cells = larger(LEAST_BLOCK_CELLS, smaller(plan->block_cells, half / buffers));

    const struct blocking block =
        plan_blocking(graph, plan, 0, plan_sweep_end(graph, plan, 0), plan->extent);
    for (unsigned axis = 0; axis < 3; axis++)
        if (!has_axis(plan->whole, axis))
            plan->task_shape[axis] = axis == PFB_X ? plan->extent[axis] : block.most[axis];
    count_tasks(graph, plan);
    while (all_tile_cells(graph, plan) > half)
        if (!halve_segments(graph, plan, plan->whole))
            break;
    while (!is_balanced(plan, cores))
        if (!halve_segments(graph, plan, plan->whole | plan->walked))
            break;
}

static bool list_cuts(pfb_pipeline *pipeline, struct pass_plan *plan, unsigned axis)
{
    size_t *cuts = calloc(plan->task_counts[axis] + 1, sizeof *cuts);
    if (cuts == NULL)
        return fail_memory(&pipeline->fault);
    const size_t count = count_pieces(&pipeline->graph, plan, axis, cuts);
    const bool added = heap_add(pipeline, cuts, (count + 1) * sizeof *cuts, &plan->task_cuts[axis]);
    free(cuts);
    return added;
}

bool plan_pass(pfb_pipeline *pipeline, uint32_t *pending, unsigned cores, struct pass_plan *plan)
{
    struct field_graph *graph = &pipeline->graph;
    uint32_t outputs = 0;
    for (unsigned i = 0; i < graph->output_count; i++)
        if ((*pending >> i & 1) && (outputs == 0 || go_together(graph, outputs, 1U << i, cores)))
            outputs |= 1U << i;
    *pending &= ~outputs;
    outline(graph, outputs, plan);
    choose_walk(graph, plan);
    if (!plan_list_sinks(graph, outputs, plan) || all_tile_cells(graph, plan) > MOST_TILE_CELLS)
        return fail(&pipeline->fault, CLAIM_INVALID,
                    "these reductions in a row would hold too much; write one to a file first");
    for (unsigned axis = 0; axis < 3; axis++)
        plan->borders[axis] = find_borders(graph, plan, axis);
    shape_tasks(graph, cores, plan);
    for (unsigned axis = 0; axis < PFB_AXES; axis++)
        list_cuts(pipeline, plan, axis);
    return is_sound(pipeline);
}

struct cell_box plan_segment(const struct field_graph *graph, const struct pass_plan *plan,
                             size_t task, size_t segment)
{
    struct cell_box box;
    for (unsigned axis = 0; axis < PFB_AXES; axis++) {
        size_t *index = has_axis(plan->walked, axis) ? &segment : &task;
        const size_t *cuts = in_heap(graph, plan->task_cuts[axis]);
        cuts += *index % plan->task_counts[axis];
        *index /= plan->task_counts[axis];
        box.first[axis] = cuts[0];
        box.count[axis] = cuts[1] - cuts[0];
    }
    return box;
}

struct cell_box plan_region(const struct pass_plan *plan, const struct cell_box *segment,
                            const size_t *shape, size_t step)
{
    struct cell_box region = *segment;
    for (unsigned axis = 0; axis < 3; axis++)
        if (has_axis(plan->whole, axis))
            region.count[axis] = shape[axis];
    region.first[PFB_T] = step;
    region.count[PFB_T] = 1;
    return box_within(region, shape);
}
