/* Layouts: a pattern on a list of places. A layout is a pure function of the two, and a plain value
 * of layout_bytes() with no pointers, so it can be sent.
 *
 * The places form a grid, with one part for each. A part index is a row-major position in that
 * grid. */
#pragma once

#include "claims/listener.h"
#include "dist/layout/costs.h"
#include "dist/layout/pattern.h"
#include "dist/layout/span.h"

#include <limits.h>

#define NO_PART UINT_MAX

struct array_layout {
    struct array_pattern pattern;
    unsigned count;
    unsigned grid[DIMS];
    /* Three tables in one, each with at most `count` entries. */
    struct {
        claim_place place; /* of the part with this index */
        unsigned node;
        unsigned by_id;        /* the part indices, sorted by place id */
        ptrdiff_t start[DIMS]; /* of the block at this coordinate of each axis */
    } parts[];
};

/* Free it with free(). NULL if there is no memory. */
struct array_layout *layout_create(const struct array_pattern *pattern,
                                   const struct place_list *places);

/* The same, with blocks of rows that are cut by the root's `costs`, unless those are NULL. */
struct array_layout *layout_create_by_cost(const struct array_pattern *pattern,
                                           const struct place_list *places,
                                           const struct row_costs *costs);

/* NULL if there is no memory. */
struct array_layout *layout_copy(const struct array_layout *layout);

/* Lay the pattern out anew, on as many places as before. */
void layout_set_places(struct array_layout *layout, const struct place_list *places);

size_t layout_bytes(const struct array_layout *layout);

/* For two layouts of one pattern: does every place have the same part index and the same blocks? */
bool layout_equal(const struct array_layout *a, const struct array_layout *b);

unsigned layout_part_of(const struct array_layout *layout, claim_place place);
void layout_coordinates(const struct array_layout *layout, unsigned part_index,
                        unsigned coordinates[DIMS]);
unsigned layout_part_at(const struct array_layout *layout, const unsigned coordinates[DIMS]);

/* If there are replicas and the place has a part, give its coordinates. */
void layout_nearest_replica(const struct array_layout *layout, claim_place place,
                            unsigned coordinates[DIMS]);

/* The elements that one coordinate of an axis holds; the first has local index 0. */
struct index_span layout_span(const struct array_layout *layout, unsigned dim, unsigned coordinate);

/* The same, with the frame (see axis_frame()) if they lie at an edge of the array. */
struct index_span layout_framed_span(const struct array_layout *layout, unsigned dim,
                                     unsigned coordinate);

/* `count` coordinates from `first` on, wrapping around. */
struct coordinate_range {
    unsigned first, count;
};

/* The coordinates that may own indices of [first, end). That range is not empty, and may reach into
 * the frame. */
struct coordinate_range layout_owners(const struct array_layout *layout, unsigned dim,
                                      ptrdiff_t first, ptrdiff_t end);

/* The indices that a part has, and how it is stored. Strides count elements. */
struct index_block {
    struct index_span spans[DIMS];
    ptrdiff_t stride[DIMS];
    size_t size;   /* elements */
    size_t stored; /* cells, halo included; 0 if there is no element */
    size_t origin; /* cells before local index 0 */
};

struct index_block layout_block(const struct array_layout *layout, unsigned part_index);

size_t block_overlap(const struct index_block *a, const struct index_block *b);

/* Elements that `after` gives to a place which does not have them in `before`. */
size_t layout_moved(const struct array_layout *before, const struct array_layout *after);

enum replicas { FIRST_REPLICA, ALL_REPLICAS };
typedef void part_index_fn(unsigned part_index, void *arg);

/* The parts that have a cell of the window, found without walking the others. */
void layout_each_part(const struct array_layout *layout, const struct array_window *window,
                      enum replicas replicas, part_index_fn *fn, void *arg);
