/* What a pipeline has recorded. But for `heap` it points to nothing of its own, so it can go to
 * other hosts.
 *
 * Slices are pushed down to the leaves, so all nodes share one system of indices. Equal nodes are
 * one node, and a node's inputs come before it. */
#pragma once

#include "../files/layout.h"

#include <time.h>

enum field_node_kind {
    FILES = 1,
    ARRAY,
    LAYERS,
    SPREAD,  /* repeats its input to a larger shape */
    COMBINE, /* `op` is a pfb_operator */
    STORAGE, /* the inputs of the kernel, and the volume of a cell in each layer */
    FOLD,    /* `op` is a pfb_reduction */
    RISE,    /* the fold along z that finds the water table, from heads and saturations */
};

enum { MAX_INPUTS = 5 };

/* Compared as bytes, so it has no padding. */
struct field_node {
    enum field_node_kind kind;
    unsigned op;
    unsigned axes;               /* that it folds */
    unsigned inputs[MAX_INPUTS]; /* the first 0 ends them */
    pfb_grid grid;

    /* Leaves only: */
    size_t skip[PFB_AXES]; /* indices that slices have cut off the start */
    size_t data, length;   /* the heap's files or doubles; an array's id and dimensions */
    size_t missing_count;
    double missing[PFB_MAX_MISSING];
};

struct grid_file {
    size_t path, name; /* in the heap; the name is the end of the absolute path, as it was given */
    size_t layout;
    uint64_t size;
    struct timespec modified;
};

enum output_kind { SUMMARY = 1, STEP_SUMMARIES, TO_FILE, TO_ARRAY, TO_MEMORY };

enum file_format { PFB_FORMAT, NPY_FORMAT, CSV_FORMAT };

struct field_output {
    enum output_kind kind;
    unsigned node;
    size_t tally;          /* the first of its tallies */
    struct grid_file file; /* the unfinished one */
    double fill;
    bool swapped;
    enum file_format format;
    claim_array array;
    unsigned array_dims;
    double *memory; /* means something only in the process of `owner` */
    claim_place owner;
    unsigned owner_host;
};

struct field_graph {
    struct field_node nodes[PFB_MAX_FIELDS + 1]; /* 0 is none */
    struct field_output outputs[PFB_MAX_OUTPUTS];
    unsigned node_count, output_count;
    size_t tally_count;
    char *heap;
    size_t heap_size;
};

static inline void *in_heap(const struct field_graph *graph, size_t offset)
{
    return graph->heap + offset;
}

static inline const size_t *shape_of(const struct field_graph *graph, unsigned node)
{
    return graph->nodes[node].grid.shape;
}

static inline unsigned input_count(const struct field_node *node)
{
    unsigned count = 0;
    while (count < MAX_INPUTS && node->inputs[count] != 0)
        count++;
    return count;
}

static inline bool is_fold(const struct field_node *node)
{
    return node->kind == FOLD || node->kind == RISE;
}

static inline const struct grid_file *file_at(const struct field_graph *graph,
                                              const struct field_node *node, size_t step)
{
    return (const struct grid_file *)in_heap(graph, node->data) + node->skip[PFB_T] + step;
}
