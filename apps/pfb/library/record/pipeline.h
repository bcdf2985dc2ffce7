/* A pipeline, as the files of the library share it. */
#pragma once

#include "graph.h"

#include <claims/file.h>
#include <limits.h>

/* The side of an output that stays with the caller. */
struct delivery {
    pfb_summary *summaries;
    uint64_t *missing;
    size_t split[3];
    char path[PATH_MAX]; /* as it was given */
    char real_path[PATH_MAX];
    claim_file *cells; /* what the places write; it exists only during a run */
    claim_file *text;  /* likewise: a PFB's .dist, or the CSV made from `cells` */
};

struct pfb_pipeline {
    struct field_graph graph;
    size_t heap_capacity;
    size_t fresh_heap; /* where what has been added since the last run begins */
    struct pfb_fault fault;
    size_t missing_count;
    double missing[PFB_MAX_MISSING];
    uint64_t input_bytes, bytes_read;
    uint64_t skipped[PFB_MAX_FIELDS + 1];
    struct delivery deliveries[PFB_MAX_OUTPUTS];
};

static const pfb_field NO_FIELD = {0};

static inline bool is_sound(const pfb_pipeline *pipeline)
{
    return pipeline->fault.status == CLAIM_OK;
}

/* NULL if the pipeline has failed, or fails now for want of such a field. */
const struct field_node *node_of(pfb_pipeline *pipeline, pfb_field field);

pfb_field add_node(pfb_pipeline *pipeline, const struct field_node *node);

/* A leaf that has the values which are missing at present. */
pfb_field add_input(pfb_pipeline *pipeline, struct field_node node);

/* Gives `node` the first `count` of `fields` as inputs, each repeated to their common shape. */
bool join_inputs(pfb_pipeline *pipeline, struct field_node *node, const pfb_field *fields,
                 unsigned count);

/* pfb_mask() with either of the masking operators. */
pfb_field apply_mask(pfb_pipeline *pipeline, pfb_field field, pfb_operator op, pfb_field mask);

/* Copies `bytes` to the heap, which may move. */
bool heap_add(pfb_pipeline *pipeline, const void *bytes, size_t size, size_t *offset);

/* Sets the path and the name of `file`. */
bool heap_add_path(pfb_pipeline *pipeline, const char *name, struct grid_file *file);

/* The shape of an array of doubles as a grid's. Returns its dimensions, or 0 after a failure. */
unsigned inspect_array(pfb_pipeline *pipeline, claim_array array, size_t shape[PFB_AXES]);

/* Such as "45 x 32 x 6 cells in 10 steps". */
struct shape_text {
    char text[112];
};
struct shape_text describe_shape(const size_t shape[PFB_AXES]);
