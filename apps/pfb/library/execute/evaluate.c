/* Making one block of a field. After a failure the cells are whatever the buffers held. */
#include "workspace.h"

#include <endian.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool open_step(struct workspace *workspace, struct node_state *state,
                      const struct grid_file *file)
{
    if (state->file == file)
        return true;
    if (state->file != NULL)
        (void)close(state->fd);
    const char *name = in_heap(workspace->graph, file->name);
    state->fd = open(in_heap(workspace->graph, file->path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    state->file = state->fd < 0 ? NULL : file;
    struct stat status;
    if (state->fd < 0 || fstat(state->fd, &status) != 0)
        return fail_errno(&workspace->fault, "open", name);
    return ((uint64_t)status.st_size == file->size &&
            status.st_mtim.tv_sec == file->modified.tv_sec &&
            status.st_mtim.tv_nsec == file->modified.tv_nsec) ||
           fail(&workspace->fault, CLAIM_INVALID,
                "%s: byte %zu: the file has changed since its headers were read", name,
                smaller((size_t)status.st_size, file->size));
}

/* One missing value with one bit pattern is left for the kernels to find as they go. */
static struct cells as_stored(const struct workspace *workspace, const struct field_node *node,
                              double *buffer, size_t count, bool swapped)
{
    if (node->missing_count == 1 && !isnan(node->missing[0]) && node->missing[0] != 0) {
        uint64_t gap;
        memcpy(&gap, node->missing, sizeof gap);
        return (struct cells){buffer, swapped ? __builtin_bswap64(gap) : gap, swapped};
    }
    workspace->kernels->decode(buffer, count, swapped, node->missing, node->missing_count);
    return computed(buffer);
}

static struct cells read_leaf(struct workspace *workspace, unsigned id,
                              const struct cell_box *block)
{
    const struct field_graph *graph = workspace->graph;
    const struct field_node *node = &graph->nodes[id];
    struct node_state *state = &workspace->nodes[id];
    const size_t count = cells_in(block->count);
    struct cell_box box = *block;
    for (unsigned axis = 0; axis < 3; axis++)
        box.first[axis] += node->skip[axis];

    if (node->kind == LAYERS) {
        const double *values = in_heap(graph, node->data);
        memcpy(state->buffer, values + box.first[PFB_Z], count * sizeof *values);
    } else if (node->kind == ARRAY) {
        const claim_view view = view_of_box((claim_array){node->data}, node->length, &box);
        succeeded(&workspace->fault, claim_view_get(view, state->buffer));
    } else if (open_step(workspace, state, file_at(graph, node, block->first[PFB_T]))) {
        const struct open_file file = {state->fd, .name = in_heap(graph, state->file->name)};
        transfer_box(&file, in_heap(graph, state->file->layout), &box, state->buffer,
                     &workspace->fault);
        workspace->bytes_read += count * sizeof(double);
    }
    return as_stored(workspace, node, state->buffer, count,
                     node->kind == FILES && BYTE_ORDER == LITTLE_ENDIAN);
}

/* Copies `block` out of the cells of `whole`, whose lone cells repeat. */
static struct cells extract(double *to, const struct cell_box *block, struct cells from,
                            const struct cell_box *whole)
{
    const size_t rows = box_rows_in_run(whole, block), width = rows * block->count[PFB_X];
    double *row = to;
    for (size_t z = 0; z < block->count[PFB_Z]; z++)
        for (size_t y = 0; y < block->count[PFB_Y]; y += rows, row += width) {
            const double *source = from.values + box_row(whole, block, y, z);
            if (whole->count[PFB_X] >= block->count[PFB_X])
                memcpy(row, source, width * sizeof *row);
            else
                for (size_t x = 0; x < width; x++)
                    memcpy(&row[x], source, sizeof *row);
        }
    from.values = to;
    return from;
}

static struct cells storage(struct workspace *workspace, double *to, struct cells *inputs,
                            const struct cell_box *block)
{
    const size_t layer = block->count[PFB_X] * block->count[PFB_Y];
    for (size_t z = 0; z < block->count[PFB_Z]; z++) {
        workspace->kernels->storage(to + z * layer, inputs, inputs[4].values[z], layer);
        for (unsigned i = 0; i < 4; i++)
            inputs[i].values += layer;
    }
    return computed(to);
}

static struct cells compute(struct workspace *workspace, unsigned id, const struct cell_box *block)
{
    const struct field_node *node = &workspace->graph->nodes[id];
    struct node_state *state = &workspace->nodes[id];
    if (is_fold(node))
        return extract(state->buffer, block, computed(state->fold.values), &state->fold.tile);
    if (input_count(node) == 0)
        return read_leaf(workspace, id, block);
    struct cells inputs[MAX_INPUTS];
    for (unsigned i = 0; i < MAX_INPUTS; i++)
        inputs[i] = node->inputs[i] == 0 ? computed(state->buffer)
                                         : workspace_evaluate(workspace, node->inputs[i], block);
    if (node->kind == SPREAD) {
        const struct cell_box narrow =
            box_within(*block, shape_of(workspace->graph, node->inputs[0]));
        return extract(state->buffer, block, inputs[0], &narrow);
    }
    if (node->kind == STORAGE)
        return storage(workspace, state->buffer, inputs, block);
    workspace->kernels->combine(node->op, state->buffer, inputs[0], inputs[1],
                                cells_in(block->count));
    return computed(state->buffer);
}

struct cells workspace_evaluate(struct workspace *workspace, unsigned node,
                                const struct cell_box *block)
{
    const struct field_graph *graph = workspace->graph;
    struct node_state *state = &workspace->nodes[node];
    struct cell_box box = box_within(*block, shape_of(graph, node));
    /* Blocks that differ only along axes that repeat are equal. */
    struct cell_box key = box;
    if (graph->nodes[node].kind == SPREAD)
        memcpy(key.first, box_within(box, shape_of(graph, graph->nodes[node].inputs[0])).first,
               sizeof key.first);
    if (memcmp(&key, &state->box, sizeof key) != 0) {
        state->cells = compute(workspace, node, &box);
        state->box = key;
    }
    return state->cells;
}
