/* Patterns: how an array is to be spread, whatever the places. Plain values and pure functions. */
#pragma once

#include <claims/array.h>

/* Every array has this many dimensions here; those that it lacks are whole, with extent 1. */
enum { DIMS = CLAIM_MAX_DIMS };

/* The first array of a family is its root. Blocks are cut from the root's indices, and index i of
 * any member is at the same place as root index min(scale * i + offset, last). */
struct pattern_axis {
    ptrdiff_t extent;
    claim_split split;
    ptrdiff_t cycle; /* 0 unless cyclic */
    ptrdiff_t root_extent, scale, offset, last;
    ptrdiff_t halo;
    bool periodic;
    bool repeated; /* in a broadcast: all indices have the same element, which is stored once */
};

struct array_pattern {
    struct pattern_axis axes[DIMS];
    unsigned max_places; /* 0 for no limit */
};

/* A box of indices. */
struct array_window {
    ptrdiff_t first[DIMS], shape[DIMS];
};

/* Check a spec. `parent` is the pattern of the array that it is aligned with, or NULL. */
claim_status pattern_from_spec(const claim_array_spec *spec, const struct array_pattern *parent,
                               struct array_pattern *out);

/* For an array that is just the window, with each element in the same place, and no halo. */
struct array_pattern pattern_of_window(const struct array_pattern *pattern,
                                       const struct array_window *window);

/* An order in which the patterns of one family are equal. */
int pattern_compare_roots(const struct array_pattern *a, const struct array_pattern *b);

/* Do the two have the same indices at each place, on any places? Halos do not count, nor do the
 * extents of whole dimensions. */
bool pattern_matches(const struct array_pattern *a, const struct array_pattern *b);

bool pattern_splits_only_rows(const struct array_pattern *pattern);
bool pattern_has_halo(const struct array_pattern *pattern);
bool pattern_has_replicas(const struct array_pattern *pattern);

/* All elements. */
struct array_window pattern_window(const struct array_pattern *pattern);

/* The width of the frame: the halo cells beyond an edge that is not periodic. They stand for no
 * element, so they belong to the part at that edge. */
static inline ptrdiff_t axis_frame(const struct pattern_axis *axis)
{
    return axis->periodic ? 0 : axis->halo;
}

size_t window_size(const struct array_window *window);

/* Bytes of one element of a spec that has been checked. */
size_t spec_element_size(const claim_array_spec *spec);
