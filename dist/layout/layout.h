/* Layouts: a pattern on a list of places. A layout is a pure function of the two, and a plain value
 * of layout_bytes() with no pointers, so it can be sent.
 *
 * The places sit in a grid, in row-major order, and a place's position there is its seat. */
#pragma once

#include "claims/listener.h"
#include "dist/layout/pattern.h"
#include "dist/layout/span.h"

#include <limits.h>

#define NO_SEAT UINT_MAX

struct layout {
    struct pattern pattern;
    unsigned count;
    unsigned grid[DIMS];
    /* Three tables in one, each with at most `count` entries. */
    struct {
        claim_place place; /* of this seat */
        unsigned node;
        unsigned by_id;        /* the seats, sorted by the ids of their places */
        ptrdiff_t start[DIMS]; /* of the block at this coordinate of each axis */
    } seats[];
};

/* Free it with free(). NULL if there is no memory. */
struct layout *layout_create(const struct pattern *pattern, const struct place_list *roll);

/* Lay the pattern out anew, on as many places as before. */
void layout_reseat(struct layout *layout, const struct place_list *roll);

size_t layout_bytes(const struct layout *layout);

/* For two layouts of one pattern: does every place have the same seat and the same blocks? */
bool layout_equal(const struct layout *a, const struct layout *b);

unsigned layout_seat_of(const struct layout *layout, claim_place place);
void layout_coordinates(const struct layout *layout, unsigned seat, unsigned coordinates[DIMS]);
unsigned layout_seat_at(const struct layout *layout, const unsigned coordinates[DIMS]);

/* If there are replicas and the place has a seat, give its coordinates. */
void layout_nearest_replica(const struct layout *layout, claim_place place,
                            unsigned coordinates[DIMS]);

/* The elements that one coordinate of an axis holds; the first has local index 0. */
struct span layout_span(const struct layout *layout, unsigned dim, unsigned coordinate);

/* The same, with the frame if they lie at an edge. */
struct span layout_framed_span(const struct layout *layout, unsigned dim, unsigned coordinate);

/* `count` coordinates from `first` on, wrapping around. */
struct coordinates {
    unsigned first, count;
};

/* Those that may hold a part of the non-empty range [first, end), which may reach into the frame.
 */
struct coordinates layout_holders(const struct layout *layout, unsigned dim, ptrdiff_t first,
                                  ptrdiff_t end);

/* The indices that a seat holds, and how its part is stored. Strides count elements. */
struct block {
    struct span spans[DIMS];
    ptrdiff_t stride[DIMS];
    size_t size;   /* elements */
    size_t stored; /* cells, halo included; 0 if there is no element */
    size_t origin; /* cells before local index 0 */
};

struct block layout_block(const struct layout *layout, unsigned seat);

size_t block_overlap(const struct block *a, const struct block *b);

/* Elements that `after` gives to a place which does not have them in `before`. */
size_t layout_moved(const struct layout *before, const struct layout *after);

enum replicas { FIRST_REPLICA, ALL_REPLICAS };
typedef void seat_fn(unsigned seat, void *arg);

/* The seats that hold a cell of the window, found without walking the others. */
void layout_each_seat(const struct layout *layout, const struct window *window,
                      enum replicas replicas, seat_fn *fn, void *arg);
