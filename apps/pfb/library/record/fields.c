/* Recording fields and the operations on them. */
#include "pipeline.h"

#include <claims/array.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

pfb_pipeline *pfb_create(void)
{
    pfb_pipeline *pipeline = calloc(1, sizeof *pipeline);
    if (pipeline != NULL)
        pfb_set_missing(pipeline, &(double){PFB_NO_DATA}, 1);
    return pipeline;
}

void pfb_destroy(pfb_pipeline *pipeline)
{
    if (pipeline != NULL)
        free(pipeline->graph.heap);
    free(pipeline);
}

const char *pfb_error(const pfb_pipeline *pipeline)
{
    return is_sound(pipeline) ? NULL : pipeline->fault.why;
}

void pfb_set_missing(pfb_pipeline *pipeline, const double *values, size_t count)
{
    if (count > PFB_MAX_MISSING) {
        fail(&pipeline->fault, CLAIM_INVALID, "at most %d values can be missing", PFB_MAX_MISSING);
        return;
    }
    pipeline->missing_count = count;
    for (size_t i = 0; i < PFB_MAX_MISSING; i++)
        pipeline->missing[i] = i < count ? values[i] : 0;
}

bool heap_add(pfb_pipeline *pipeline, const void *bytes, size_t size, size_t *offset)
{
    struct field_graph *graph = &pipeline->graph;
    const size_t padded = divide_up(size, sizeof(uint64_t)) * sizeof(uint64_t);
    if (graph->heap_size + padded > pipeline->heap_capacity) {
        const size_t capacity = 2 * (graph->heap_size + padded);
        char *heap = realloc(graph->heap, capacity);
        if (heap == NULL)
            return fail_memory(&pipeline->fault);
        graph->heap = heap;
        pipeline->heap_capacity = capacity;
    }
    *offset = graph->heap_size;
    memset(graph->heap + *offset + size, 0, padded - size);
    memcpy(graph->heap + *offset, bytes, size);
    graph->heap_size += padded;
    return true;
}

struct shape_text describe_shape(const size_t shape[PFB_AXES])
{
    struct shape_text out;
    const int length = snprintf(out.text, sizeof out.text, "%zu x %zu x %zu cells", shape[PFB_X],
                                shape[PFB_Y], shape[PFB_Z]);
    if (shape[PFB_T] > 1)
        (void)snprintf(out.text + length, sizeof out.text - (size_t)length, " in %zu steps",
                       shape[PFB_T]);
    return out;
}

static bool has_field(const pfb_pipeline *pipeline, pfb_field field)
{
    return is_sound(pipeline) && field.id > 0 && field.id <= pipeline->graph.node_count;
}

const struct field_node *node_of(pfb_pipeline *pipeline, pfb_field field)
{
    if (has_field(pipeline, field))
        return &pipeline->graph.nodes[field.id];
    fail(&pipeline->fault, CLAIM_INVALID, "a field does not belong to this pipeline");
    return NULL;
}

pfb_grid pfb_grid_of(const pfb_pipeline *pipeline, pfb_field field)
{
    return pipeline->graph.nodes[has_field(pipeline, field) ? field.id : 0].grid;
}

uint64_t pfb_skipped(const pfb_pipeline *pipeline, pfb_field field)
{
    return has_field(pipeline, field) ? pipeline->skipped[field.id] : 0;
}

pfb_field add_node(pfb_pipeline *pipeline, const struct field_node *node)
{
    struct field_graph *graph = &pipeline->graph;
    if (!is_sound(pipeline))
        return NO_FIELD;
    for (unsigned id = 1; id <= graph->node_count; id++)
        if (memcmp((const char *)&graph->nodes[id], (const char *)node, sizeof *node) == 0)
            return (pfb_field){id};
    if (graph->node_count == PFB_MAX_FIELDS) {
        fail(&pipeline->fault, CLAIM_INVALID, "a pipeline has at most %d fields", PFB_MAX_FIELDS);
        return NO_FIELD;
    }
    graph->nodes[++graph->node_count] = *node;
    return (pfb_field){graph->node_count};
}

pfb_field add_input(pfb_pipeline *pipeline, struct field_node node)
{
    node.missing_count = pipeline->missing_count;
    memcpy(node.missing, pipeline->missing, sizeof node.missing);
    return add_node(pipeline, &node);
}

unsigned inspect_array(pfb_pipeline *pipeline, claim_array array, size_t shape[PFB_AXES])
{
    claim_array_info info;
    if (!is_sound(pipeline) || !succeeded(&pipeline->fault, claim_array_inspect(array, &info)))
        return 0;
    const unsigned dims = info.spec.dims;
    if (info.spec.type != CLAIM_F64 || dims > 3 || info.size == 0) {
        fail(&pipeline->fault, CLAIM_INVALID,
             "an array needs the type CLAIM_F64, 1 to 3 dimensions and some elements");
        return 0;
    }
    for (unsigned axis = 0; axis < PFB_AXES; axis++)
        shape[axis] = axis < dims ? info.spec.shape[dims - 1 - axis] : 1;
    return dims;
}

pfb_field pfb_from_array(pfb_pipeline *pipeline, claim_array array, const pfb_grid *position)
{
    struct field_node node = {.kind = ARRAY, .data = array.id, .grid.spacing = {1, 1, 1}};
    if (position != NULL)
        node.grid = *position;
    node.length = inspect_array(pipeline, array, node.grid.shape);
    return add_input(pipeline, node);
}

pfb_field pfb_layers(pfb_pipeline *pipeline, const double *values, size_t count)
{
    struct field_node node = {.kind = LAYERS, .grid.shape = {1, 1, count, 1}, .length = count};
    if (count == 0)
        fail(&pipeline->fault, CLAIM_INVALID, "there must be a value for at least one layer");
    else
        heap_add(pipeline, values, count * sizeof *values, &node.data);
    return add_node(pipeline, &node);
}

pfb_field pfb_constant(pfb_pipeline *pipeline, double value)
{
    return pfb_layers(pipeline, &value, 1);
}

/* An axis keeps its place on the map from the first grid that spans it, and has a cell size. */
static bool widen_grid(pfb_grid *grid, const pfb_grid *other, struct pfb_fault *fault)
{
    const pfb_grid before = *grid;
    for (unsigned axis = 0; axis < PFB_AXES; axis++) {
        const size_t ours = grid->shape[axis], theirs = other->shape[axis];
        if (ours != theirs && ours != 1 && theirs != 1)
            return fail(fault, CLAIM_INVALID, "a grid of %s does not match one of %s",
                        describe_shape(before.shape).text, describe_shape(other->shape).text);
        grid->shape[axis] = larger(ours, theirs);
        if (axis < PFB_T && other->spacing[axis] != 0 &&
            (theirs > ours || grid->spacing[axis] == 0)) {
            grid->origin[axis] = other->origin[axis];
            grid->spacing[axis] = other->spacing[axis];
        }
    }
    return true;
}

bool join_inputs(pfb_pipeline *pipeline, struct field_node *node, const pfb_field *fields,
                 unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        const struct field_node *input = node_of(pipeline, fields[i]);
        if (input == NULL)
            return false;
        if (i == 0)
            node->grid = input->grid;
        if (!widen_grid(&node->grid, &input->grid, &pipeline->fault))
            return false;
    }
    for (unsigned i = 0; i < count; i++) {
        const struct field_node spread = {
            .kind = SPREAD, .inputs = {fields[i].id}, .grid = node->grid};
        const bool fits = memcmp(shape_of(&pipeline->graph, fields[i].id), node->grid.shape,
                                 sizeof node->grid.shape) == 0;
        node->inputs[i] = fits ? fields[i].id : add_node(pipeline, &spread).id;
    }
    return is_sound(pipeline);
}

pfb_field pfb_combine(pfb_pipeline *pipeline, pfb_field a, pfb_operator op, pfb_field b)
{
    struct field_node node = {.kind = COMBINE, .op = op};
    if (node.op > PFB_FILL)
        fail(&pipeline->fault, CLAIM_INVALID, "%u is not an operator", node.op);
    join_inputs(pipeline, &node, (pfb_field[]){a, b}, 2);
    return add_node(pipeline, &node);
}

pfb_field apply_mask(pfb_pipeline *pipeline, pfb_field field, pfb_operator op, pfb_field mask)
{
    const pfb_grid grid = pfb_grid_of(pipeline, field), masks = pfb_grid_of(pipeline, mask);
    for (unsigned axis = 0; axis < PFB_AXES && field.id != 0; axis++)
        if (masks.shape[axis] > 1 && masks.shape[axis] != grid.shape[axis])
            fail(&pipeline->fault, CLAIM_INVALID, "a mask of %s does not fit a grid of %s",
                 describe_shape(masks.shape).text, describe_shape(grid.shape).text);
    return pfb_combine(pipeline, field, op, mask);
}

pfb_field pfb_mask(pfb_pipeline *pipeline, pfb_field field, pfb_field mask)
{
    return apply_mask(pipeline, field, PFB_MASK, mask);
}

pfb_field pfb_reduce(pfb_pipeline *pipeline, pfb_field field, pfb_reduction reduction,
                     unsigned axes)
{
    struct field_node node = {.kind = FOLD, .op = reduction, .axes = axes};
    if (!join_inputs(pipeline, &node, &field, 1))
        return NO_FIELD;
    if (node.op > PFB_LAST || axes == 0 || axes >> PFB_AXES != 0 ||
        (reduction == PFB_LAST && has_axis(axes, PFB_X)))
        fail(&pipeline->fault, CLAIM_INVALID, "there is no such reduction");
    /* The order of adding would follow the blocks, and so the split. */
    if (has_axis(axes, PFB_Y) && has_axis(axes, PFB_Z))
        fail(&pipeline->fault, CLAIM_INVALID,
             "one reduction cannot span both y and z; reduce along one and then the other");
    for (unsigned axis = 0; axis < PFB_AXES; axis++)
        if (has_axis(axes, axis))
            node.grid.shape[axis] = 1;
    return add_node(pipeline, &node);
}

struct field_slice {
    unsigned axis;
    size_t begin, end;
    unsigned done[PFB_MAX_FIELDS + 1];
};

static unsigned slice_node(pfb_pipeline *pipeline, unsigned id, struct field_slice *slicing)
{
    if (slicing->done[id] != 0 || !is_sound(pipeline))
        return slicing->done[id];
    const unsigned axis = slicing->axis;
    struct field_node node = pipeline->graph.nodes[id];
    if (node.grid.shape[axis] == 1)
        return id;
    for (unsigned i = 0, count = input_count(&node); i < count; i++)
        node.inputs[i] = slice_node(pipeline, node.inputs[i], slicing);
    if (input_count(&node) == 0)
        node.skip[axis] += slicing->begin;
    node.grid.shape[axis] = slicing->end - slicing->begin;
    if (axis < PFB_T && slicing->begin > 0)
        node.grid.origin[axis] += (double)slicing->begin * node.grid.spacing[axis];
    return slicing->done[id] = add_node(pipeline, &node).id;
}

pfb_field pfb_slice(pfb_pipeline *pipeline, pfb_field field, unsigned axis, size_t begin,
                    size_t end)
{
    const struct field_node *node = node_of(pipeline, field);
    if (node == NULL)
        return NO_FIELD;
    if (axis >= PFB_AXES)
        fail(&pipeline->fault, CLAIM_INVALID, "%u is not an axis", axis);
    else if (begin >= end || end > node->grid.shape[axis])
        fail(&pipeline->fault, CLAIM_INVALID,
             "the range %zu:%zu along %c is empty, or reaches beyond 0:%zu", begin, end,
             axis_name(axis), node->grid.shape[axis]);
    return (pfb_field){
        slice_node(pipeline, field.id, &(struct field_slice){axis, begin, end, {0}})};
}
