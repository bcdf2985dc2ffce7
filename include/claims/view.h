/* Views: a row, column or box of an array, so that one routine serves any distribution.
 *
 * A view is a plain value: it needs no freeing, can go into a closure, and stays right when its
 * array moves. Its indices start at 0. It keeps the array's dimensions, so a row is 1 x n.
 * A constructor that fails returns a view that makes every call on it fail with the cause.
 *
 * claim_view_of() and the calls that use the elements or their places may suspend, as
 * <claims/array.h> says. The other constructors, claim_view_check() and claim_view_size() never do.
 * A claim_view never grows. */
#pragma once

#include <claims/part.h>

typedef struct claim_view {
    claim_array array;
    unsigned dims;
    unsigned fault;               /**< 0 unless a constructor failed. */
    size_t first[CLAIM_MAX_DIMS]; /**< In the array. */
    size_t shape[CLAIM_MAX_DIMS]; /**< The global extent; 1 beyond `dims`. */
} claim_view;

/** All of an array. */
CLAIM_API claim_view claim_view_of(claim_array array);

/** The indices [begin, end) along @p dim. */
CLAIM_API claim_view claim_view_slice(claim_view view, unsigned dim, size_t begin, size_t end);

/** One index along the first, or the second, dimension. */
CLAIM_API claim_view claim_view_row(claim_view view, size_t row);
CLAIM_API claim_view claim_view_column(claim_view view, size_t column);

/** A box; @p first and @p shape have one entry for each dimension. */
CLAIM_API claim_view claim_view_box(claim_view view, const size_t *first, const size_t *shape);

/** The status of the constructors that made @p view, with the cause in claim_error(). */
CLAIM_API claim_status claim_view_check(claim_view view);

/** How many elements the view has, over all places. */
CLAIM_API size_t claim_view_size(claim_view view);

typedef enum claim_presence {
    CLAIM_EMPTY,       /**< No element is at this place. */
    CLAIM_LOCAL,       /**< All are. */
    CLAIM_DISTRIBUTED, /**< Some are. */
} claim_presence;

typedef struct claim_view_info {
    claim_presence presence;
    size_t count[CLAIM_MAX_DIMS]; /**< The local extent. */
} claim_view_info;

/** What @p place, such as claim_here(), holds of the view. */
CLAIM_API claim_status claim_view_inspect(claim_view view, claim_place place, claim_view_info *out);

/** Write or read all elements of the view, packed in row-major order. */
CLAIM_API claim_status claim_view_put(claim_view view, const void *from);
CLAIM_API claim_status claim_view_get(claim_view view, void *into);

/**
 * Copy between views whose shapes are equal but for extents of 1, so a column can go to a row.
 * They may overlap.
 */
CLAIM_API claim_status claim_view_copy(claim_view to, claim_view from);

/**
 * Copy with the order of dimensions reversed, so that `to[j][i]` is `from[i][j]`. The views have
 * the same number of dimensions and any distributions. They may overlap.
 */
CLAIM_API claim_status claim_view_transpose(claim_view to, claim_view from);

/**
 * Bring a snapshot of @p from to the places that hold @p to, each getting just what it needs.
 * No message is sent for what a place already has. Unlike in claim_view_copy(), the source comes
 * first: @p to is not written, and only says where the snapshot goes.
 *
 * The shapes are as for a copy, or @p from has extent 1 where @p to has more: then its elements
 * repeat, with stride 0. So a row can meet every row of a box.
 * @param[out] out  Has the shape of @p to and matches it in a loop, after a move too.
 *                  Free it with claim_array_destroy(out->array).
 */
CLAIM_API claim_status claim_view_broadcast(claim_view from, claim_view to, claim_view *out);

/**
 * A broadcast for callers that write nothing but @p to while they use the result. If @p from lies
 * with @p to and does not overlap it, the result is @p from itself, and nothing is copied.
 * @param[out] out  Only to be read. End its use with claim_array_unshare(out->array).
 */
CLAIM_API claim_status claim_view_share(claim_view from, claim_view to, claim_view *out);

/** Destroy @p array if it is a snapshot; leave any other as it is. */
CLAIM_API claim_status claim_array_unshare(claim_array array);

/** As the calls on arrays. Parts have the view's indices. Close with claim_array_close(). */
CLAIM_API claim_status claim_view_open(claim_view view, claim_part *out);
CLAIM_API claim_status claim_view_hold(claim_view view, claim_place place, claim_part *part,
                                       claim_hold *out);
CLAIM_API claim_status claim_view_for(size_t count, const claim_view *views, claim_part_fn *body,
                                      const void *arg, size_t size);
CLAIM_API claim_status claim_view_reduce(claim_view view, claim_op op, void *result);
CLAIM_API claim_status claim_view_dot(claim_view a, claim_view b, double *result);

/* An info may gain fields; see the end of <claims/array.h>. */
CLAIM_API claim_status claim_view_inspect_sized(claim_view view, claim_place place,
                                                claim_view_info *out, size_t size);

static inline claim_status claim_view_inspect_inline(claim_view view, claim_place place,
                                                     claim_view_info *out)
{
    return claim_view_inspect_sized(view, place, out, sizeof *out);
}

#define claim_view_inspect claim_view_inspect_inline
