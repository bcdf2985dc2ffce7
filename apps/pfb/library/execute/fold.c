#include "fold.h"

#include <math.h>
#include <string.h>

/* Folding more at once would read more streams than the processor fetches ahead. */
enum { MOST_LAYERS = 8 };

static double gap_value(void)
{
    double value;
    memcpy(&value, &(uint64_t){GAP}, sizeof value);
    return value;
}

static void start_marking(struct fold_state *fold)
{
    if (!fold->marked)
        memset(fold->marks, 0, cells_in(fold->tile.count) * sizeof *fold->marks);
    fold->marked = true;
}

void fold_begin(struct fold_state *fold, const struct field_node *node, struct cell_box tile)
{
    fold->tile = tile;
    fold->marked = false;
    const double identity = node->kind == RISE ? gap_value() : identity_of(node->op);
    for (size_t i = 0, count = cells_in(tile.count); i < count; i++)
        fold->values[i] = identity;
    if (node->kind == RISE)
        start_marking(fold);
}

static bool fold_rows(double *into, const struct kernels *kernels, pfb_reduction op,
                      struct cells cells, size_t count, size_t width)
{
    const size_t most = width <= ROW_LANES ? count : MOST_LAYERS;
    bool gaps = false;
    for (size_t row = 0; row < count; row += most)
        gaps |= kernels->fold_across(
            op, into, 0, &(struct cell_rows){cells_from(cells, row * width), 1, .width = width},
            smaller(most, count - row));
    return gaps;
}

/* `cells` holds the rows of `block`, each `width` long. Returns whether there was a gap. */
static bool fold_into(double *tile_cells, const struct cell_box *tile,
                      const struct kernels *kernels, pfb_reduction op, struct cells cells,
                      const struct cell_box *block, size_t width)
{
    const size_t stride = tile->count[PFB_Y] == 1 ? 0 : tile->count[PFB_X];
    const size_t layer = width * block->count[PFB_Y];
    const bool stacks = tile->count[PFB_Z] == 1;
    bool gaps = false;
    for (size_t z = 0, layers; z < block->count[PFB_Z]; z += layers) {
        layers = stacks ? smaller(MOST_LAYERS, block->count[PFB_Z] - z) : 1;
        double *into = tile_cells + box_row(tile, block, 0, z);
        struct cell_rows rows = {cells_from(cells, z * layer), block->count[PFB_Y], .width = width};
        if (stride == width)
            rows = (struct cell_rows){rows.cells, 1, .width = layer};
        if (stride > 0)
            gaps |= kernels->fold_across(op, into, stride, &rows, layers);
        else /* all rows go to one, so they stack too */
            gaps |= fold_rows(into, kernels, op, rows.cells, rows.count * layers, width);
    }
    return gaps;
}

static void count_gaps_along(struct fold_state *fold, const struct kernels *kernels,
                             struct cells cells, const struct cell_box *block)
{
    const size_t width = block->count[PFB_X];
    for (size_t z = 0; z < block->count[PFB_Z]; z++)
        for (size_t y = 0; y < block->count[PFB_Y]; y++, cells.values += width)
            fold->marks[box_row(&fold->tile, block, y, z)] +=
                (double)kernels->count_gaps(cells, width);
}

static void fold_along_x(struct fold_state *fold, pfb_reduction op, const struct kernels *kernels,
                         struct cells cells, const struct cell_box *block, size_t length)
{
    const struct cell_rows rows = rows_of(cells, block, length);
    if (kernels->fold_along(op, fold->lanes, &rows)) {
        start_marking(fold);
        count_gaps_along(fold, kernels, cells, block);
    }
    if (box_end(block, PFB_X) == length)
        fold_into(fold->values, &fold->tile, kernels, op, computed(fold->lanes), block, 1);
}

static void rise(struct fold_state *fold, const struct kernels *kernels, const struct cells *inputs,
                 const struct cell_box *block)
{
    const size_t rows = box_rows_in_run(&fold->tile, block), run = rows * block->count[PFB_X];
    for (size_t z = 0, from = 0; z < block->count[PFB_Z]; z++)
        for (size_t y = 0; y < block->count[PFB_Y]; y += rows, from += run) {
            const size_t to = box_row(&fold->tile, block, y, z);
            kernels->rise(fold->values + to, fold->marks + to, cells_from(inputs[0], from),
                          cells_from(inputs[1], from), run);
        }
}

void fold_block(struct fold_state *fold, const struct field_node *node,
                const struct kernels *kernels, const struct cells *inputs,
                const struct cell_box *block, size_t length)
{
    const pfb_reduction op = node->op == PFB_MEAN ? PFB_SUM : node->op;
    const size_t width = block->count[PFB_X];
    if (node->kind == RISE) {
        rise(fold, kernels, inputs, block);
    } else if (has_axis(node->axes, PFB_X)) {
        fold_along_x(fold, op, kernels, inputs[0], block, length);
    } else if (fold_into(fold->values, &fold->tile, kernels, op, inputs[0], block, width)) {
        start_marking(fold);
        fold_into(fold->marks, &fold->tile, kernels, COUNT_GAPS, inputs[0], block, width);
    }
}

uint64_t fold_finish(struct fold_state *fold, const struct field_node *node,
                     const size_t *input_shape)
{
    if (node->kind == RISE)
        return 0;
    const double length = (double)cells_in(input_shape) / (double)cells_in(node->grid.shape);
    const bool mean = node->op == PFB_MEAN, marked = fold->marked;
    uint64_t skipped = 0;
    for (size_t i = 0, count = cells_in(fold->tile.count); i < count; i++) {
        const double gaps = marked ? fold->marks[i] : 0;
        const double value = mean ? fold->values[i] / (length - gaps) : fold->values[i];
        fold->values[i] = gaps == length ? gap_value() : isnan(value) ? NAN : value;
        skipped += (uint64_t)(int64_t)gaps;
    }
    return skipped;
}
