/* Running a closure once for each of an array's parts, at the part's place. */
#pragma once

#include "dist/storage/array.h"

/* `at_place` says that it runs as an activity, which may use the cores of its place. */
typedef claim_status visit_fn(unsigned part_index, void *arg, bool at_place);

/* The same for one that adds its part to a result. At the place, that is all zeroes at first. */
typedef claim_status visit_fold_fn(unsigned part_index, void *arg, bool at_place, void *result);

/* Results are merged in any order. */
typedef void visit_merge_fn(void *into, const void *result, const void *arg);

struct visit_result {
    visit_fold_fn *fold; /* in place of the visit's `fn` */
    visit_merge_fn *merge;
    void *into;
    size_t size; /* a multiple of 8; 0 if there is no result */
};

/* The caller keeps the array pinned or frozen. */
struct part_visit {
    const struct array *array;
    bool coming;                /* the parts that a move is building */
    struct array_window window; /* only parts that hold some of it are visited */
    enum replicas replicas;
    visit_fn *fn;
    void *arg; /* each visit gets a copy, or these very bytes */
    size_t size;
    struct visit_result result;
};

/* From any thread. Waits, and reports the first failure. */
claim_status visit_places(const struct part_visit *visit);

/* For work that reads `bytes` of the parts. The caller does it itself if they are few, and all in
 * this process. */
claim_status visit_to_read(const struct part_visit *visit, size_t bytes);

/* For work that only transfers about so many bytes, and can be done from anywhere. Large transfers
 * run at the places, which then work in parallel and are the first to touch their own pages. */
claim_status visit_to_transfer(const struct part_visit *visit, size_t bytes);

/* The same for a short-lived snapshot, where it does not matter who touches pages first. Timings
 * decide whether the caller pushes to each part in turn, or all places pull at once. */
claim_status visit_to_broadcast(const struct part_visit *visit, size_t bytes);
