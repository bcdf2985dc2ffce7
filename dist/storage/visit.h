/* Running a closure once for each of an array's parts, at the part's place. */
#pragma once

#include "dist/storage/array.h"

/* `at_place` says that it runs as an activity, which may use the cores of its place. */
typedef claim_status visit_fn(unsigned seat, void *arg, bool at_place);

/* The caller keeps the array pinned or frozen. */
struct visit {
    const struct array *array;
    bool coming;          /* the parts that a move is building */
    struct window window; /* only parts that hold some of it are visited */
    enum replicas replicas;
    visit_fn *fn;
    void *arg; /* each visit gets a copy, or these very bytes */
    size_t size;
};

/* From any thread. Waits, and reports the first failure. */
claim_status visit_places(const struct visit *visit);

/* For light work on so many bytes of the parts themselves. It stays here if they are near and few.
 */
claim_status visit_to_read(const struct visit *visit, size_t bytes);

/* For work that only transfers about so many bytes, and can be done from anywhere. It goes to the
 * places if that is worth the trip: they then work in parallel, and touch their own pages first. */
claim_status visit_to_transfer(const struct visit *visit, size_t bytes);

/* The same where timing tells the whole cost, as for a short-lived snapshot: measurement decides
 * whether the caller pushes to each part in turn, or all places pull at once. */
claim_status visit_to_broadcast(const struct visit *visit, size_t bytes);
