/* Computing on distributed arrays with plain pointers: parts, loops, halos and exact sums.
 *
 * Calls that name an array may suspend, as <claims/array.h> says. Those on a claim_part or a
 * claim_total never do, except claim_total_all_reduce(). These two structs never grow. */
#pragma once

#include <claims/array.h>

/**
 * Elements that lie at one place. With local indices i < count[0] and j < count[1], an element is
 *
 *     ((double *)part.data)[i * part.stride[0] + j * part.stride[1]]
 *
 * and the halo is at the indices just below 0 and from count on. The last dimension has stride 1.
 * Dimensions that the array lacks have count 1. An empty part has size 0, no data and no halo.
 */
typedef struct claim_part {
    void *data;
    size_t size; /**< The product of the counts. */
    size_t count[CLAIM_MAX_DIMS];
    size_t first[CLAIM_MAX_DIMS];     /**< The global index of local index 0. */
    ptrdiff_t stride[CLAIM_MAX_DIMS]; /**< In elements. */
    size_t element_size;
    /** For claim_part_index(): blocks of `length` are `gap` apart, and we start `phase` into one.
     */
    struct {
        size_t length, gap, phase;
    } cycle[CLAIM_MAX_DIMS];
} claim_part;

/** The global index of local index @p i. It is first[dim] + i unless the dimension is cyclic. */
static inline size_t claim_part_index(const claim_part *part, unsigned dim, size_t i)
{
    const size_t gap = part->cycle[dim].gap;
    const size_t blocks = gap == 0 ? 0 : (i + part->cycle[dim].phase) / part->cycle[dim].length;
    return part->first[dim] + i + blocks * gap;
}

/** The start of local row @p i; halo rows are those below 0 and from count[0] on. */
static inline void *claim_part_row(const claim_part *part, ptrdiff_t i)
{
    return (char *)part->data + i * part->stride[0] * (ptrdiff_t)part->element_size;
}

/**
 * Get the part at the caller's place, which may be empty. Any number of activities may have it
 * open, for as long as they like: the array does not move until each has closed it.
 * An activity that ends with a part open fails with CLAIM_INVALID, and the part is closed.
 * May suspend to let a waiting move go first.
 * @retval CLAIM_INVALID  The caller is not an activity of the array's claim.
 */
CLAIM_API claim_status claim_array_open(claim_array array, claim_part *out);

/**
 * End one claim_array_open(), even if the part was empty. Never suspends.
 * @retval CLAIM_INVALID  The calling activity has not opened it; its parent or child does not
 * count.
 */
CLAIM_API claim_status claim_array_close(claim_array array);

typedef struct {
    uint64_t id;
} claim_hold;

/**
 * Get the part at @p place, which may be empty, from any thread of that place's process.
 *
 * Its memory stays valid until claim_array_release(), even after the array is destroyed or its
 * claim retreats. Until then, any call that would move the array fails at once with CLAIM_BUSY.
 * @retval CLAIM_NO_SUCH_PLACE  The place has left, or belongs to another claim.
 * @retval CLAIM_INVALID        The place is in another process.
 */
CLAIM_API claim_status claim_array_hold(claim_array array, claim_place place, claim_part *part,
                                        claim_hold *out);

/**
 * End a hold, from any thread. Suspends only if the hold was taken in another process.
 * @retval CLAIM_INVALID  It has been released already.
 */
CLAIM_API claim_status claim_array_release(claim_hold hold);

/** The local indices [begin, end) of @p part along @p dim, cut off at its count. */
CLAIM_API claim_part claim_part_slice(const claim_part *part, unsigned dim, size_t begin,
                                      size_t end);

/** The calling team member's even share of the rows of @p part; outside a team, all of them. */
CLAIM_API claim_part claim_part_share(const claim_part *part);

/** `parts[k]` is a piece of the loop's k-th array. All have the same split indices. */
typedef void claim_part_fn(const claim_part *parts, void *arg);

enum { CLAIM_MAX_LOOP_ARRAYS = 16 };

/**
 * Call @p body on pieces that cover @p count arrays, each piece at its place, on all cores, and
 * suspend as a finish does. Each replica is visited. Each place gets one copy of @p arg, as of a
 * closure, which its pieces share.
 * @retval CLAIM_INVALID  The arrays differ in claim, in distribution, or in the extent of a split
 *                        dimension. A whole one in which they differ is whole in every piece.
 */
CLAIM_API claim_status claim_array_for(size_t count, const claim_array *arrays, claim_part_fn *body,
                                       const void *arg, size_t size);

/** Where the body of a reducing loop puts its terms. It is valid during that call of the body. */
typedef struct claim_reducer claim_reducer;
typedef void claim_reducing_fn(const claim_part *parts, claim_reducer *reducer, void *arg);

enum { CLAIM_MAX_LOOP_RESULTS = 8 };

/**
 * As claim_array_for(), and reduce the terms that the body gives for result r with `ops[r]`, as
 * claim_array_reduce() would. Replicas count once. The minimum of no terms is infinity, and their
 * maximum minus infinity.
 */
CLAIM_API claim_status claim_array_for_reduce(size_t count, const claim_array *arrays,
                                              claim_reducing_fn *body, const void *arg, size_t size,
                                              size_t result_count, const claim_op *ops,
                                              double *results);

/** Fastest with many terms at a time. A result that the loop lacks fails the activity. */
CLAIM_API void claim_reducer_add(claim_reducer *reducer, size_t result, const double *terms,
                                 size_t count);

/**
 * Fill the halo of every part, corners too, with the elements that it stands for.
 *
 * A halo is a private snapshot that only an exchange changes; a move ends with one. Halo cells
 * beyond an edge that is not periodic belong to the part at that edge: they start as zero, can hold
 * boundary values, and are moved and exchanged like elements.
 *
 * In a team of the array's claim every member calls it, and it is a barrier among the members of
 * each place (not always among all). Anywhere else, one call does it all. It suspends until the
 * halos are filled, and waits for no places but the neighbours: those that share halo cells with
 * the caller's, and the two beside it in the order of ranks. The array may be open.
 */
CLAIM_API claim_status claim_array_exchange(claim_array array);

/**
 * The same in two halves. Between them, do not touch this array's halo, and do not write elements
 * that lie in another part's halo. Exchanges of several arrays may be under way at once, and an
 * array does not move during one. In a team the first half is the barrier, and the second waits at
 * most for the neighbours' first halves. So each member may end its exchanges in any order. At a
 * place with several members the first half already waits for the neighbours.
 *
 * One activity calls both. If it ends between them, it fails with CLAIM_INVALID and the exchange is
 * ended for it.
 */
CLAIM_API claim_status claim_array_exchange_begin(claim_array array);
CLAIM_API claim_status claim_array_exchange_end(claim_array array);

/** An exact sum of doubles, so the order of adding does not matter. All zeroes is 0. */
typedef struct claim_total {
    int64_t opaque[72];
} claim_total;

/** About a nanosecond a value, given a hundred or more at a time. */
CLAIM_API void claim_total_add(claim_total *total, const double *values, size_t count);

/** Add one total to another. */
CLAIM_API void claim_total_merge(claim_total *total, const claim_total *other);

/** Give every member of a team the sum of all their totals. Fails as claim_all_reduce() does. */
CLAIM_API claim_status claim_total_all_reduce(claim_total *total);

/** The sum, rounded to the nearest double. */
CLAIM_API double claim_total_value(const claim_total *total);
