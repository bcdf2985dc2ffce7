/* Patterns: how an array is to be spread, whatever the places. Plain values and pure functions. */
#pragma once

#include <claims/array.h>

/* Every array has this many dimensions here; those that it lacks are whole, with extent 1. */
enum { DIMS = CLAIM_MAX_DIMS };

/* The first array of a family is its root. It is the root's indices that are dealt out, and index i
 * of any member lives with root index min(scale * i + offset, last). */
struct axis {
    ptrdiff_t extent;
    claim_split split;
    ptrdiff_t cycle; /* 0 unless cyclic */
    ptrdiff_t root_extent, scale, offset, last;
    ptrdiff_t halo;
    bool periodic;
    bool repeated; /* in a broadcast: all indices have the same element, which is stored once */
};

struct pattern {
    struct axis axes[DIMS];
    unsigned max_places; /* 0 for no limit */
};

/* A box of indices. */
struct window {
    ptrdiff_t first[DIMS], shape[DIMS];
};

/* Check a spec. `parent` is the pattern of the array that it is aligned with, or NULL. */
claim_status pattern_from_spec(const claim_array_spec *spec, const struct pattern *parent,
                               struct pattern *out);

/* For an array that is just the window, with each element in the same place, and no halo. */
struct pattern pattern_of_window(const struct pattern *pattern, const struct window *window);

/* An order in which the patterns of one family are equal. */
int pattern_compare_roots(const struct pattern *a, const struct pattern *b);

/* Do the two have the same indices at each place, on any places? Halos do not count. */
bool pattern_matches(const struct pattern *a, const struct pattern *b);

bool pattern_has_halo(const struct pattern *pattern);
bool pattern_has_replicas(const struct pattern *pattern);

/* All elements. */
struct window pattern_window(const struct pattern *pattern);

/* How far an axis has cells of its own beyond either edge: the frame. */
static inline ptrdiff_t axis_frame(const struct axis *axis)
{
    return axis->periodic ? 0 : axis->halo;
}

size_t window_size(const struct window *window);

/* Bytes of one element of a spec that has been checked. */
size_t spec_element_size(const claim_array_spec *spec);
