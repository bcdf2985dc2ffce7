/* Reducing the blocks of a task into its tile of the result. */
#pragma once

#include "../record/graph.h"
#include "kernels.h"

struct fold_state {
    struct cell_box tile;
    double *values;
    /* For each cell, the gaps that it has met, or whether it has stopped rising. Most data has no
     * gaps, so it is cleared only at the first. */
    double *marks;
    bool marked;
    double *lanes; /* along x only */
};

void fold_begin(struct fold_state *fold, const struct field_node *node, struct cell_box tile);

/* Takes in the cells of `block`, from a field whose rows are `length` long. */
void fold_block(struct fold_state *fold, const struct field_node *node,
                const struct kernels *kernels, const struct cells *inputs,
                const struct cell_box *block, size_t length);

/* Returns how many cells were skipped. */
uint64_t fold_finish(struct fold_state *fold, const struct field_node *node,
                     const size_t *input_shape);
