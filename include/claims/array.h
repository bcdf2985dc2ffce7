/* Distributed arrays: row-major, zeroed at first, and spread over the places of one claim.
 *
 * Calls are thread-safe and work from anywhere in the program, inside the claim or not, unless they
 * say otherwise. They return CLAIM_INVALID for an array that has been destroyed. As with plain
 * memory, the program orders its own reads and writes of any one element.
 * Every call that names an array may suspend the calling activity while the array moves, or while
 * another process answers; its core then runs other activities. A contract names any longer wait,
 * and says so if the call never suspends.
 *
 * <claims/part.h> has pointers, loops and halos; <claims/view.h> has rows, columns and boxes. */
#pragma once

#include <claims/types.h>

enum { CLAIM_MAX_DIMS = 4 };

/**
 * How one dimension is spread. The places form a grid with an axis for each dimension that is not
 * whole, so {BLOCK, WHOLE} gives rows, {WHOLE, BLOCK} columns and {BLOCK, BLOCK} tiles.
 */
typedef enum claim_split {
    CLAIM_WHOLE = 0,  /**< Not split. If all are left so, the first is CLAIM_BLOCK. */
    CLAIM_BLOCK,      /**< One block for each place along the axis, weighted by its cores. */
    CLAIM_CYCLIC,     /**< Blocks of `cycle` indices, dealt out in turn. */
    CLAIM_REPLICATED, /**< Each place along the axis has a copy of the whole dimension. */
} claim_split;

/**
 * Index i lives where index `scale * i + offset` of another array does, or its last one if that is
 * beyond it. A multigrid level has scale 2, and offset 1 if the finer one has 2^k - 1 points.
 * The two arrays move together. Splits are inherited, and so is a limit on places.
 */
typedef struct claim_alignment {
    claim_array with;
    size_t scale[CLAIM_MAX_DIMS]; /**< 0 means 1, which is all that a cyclic dimension allows. */
    size_t offset[CLAIM_MAX_DIMS];
} claim_alignment;

/** Fields left zero mean: blocks along the first dimension, no halo. */
typedef struct claim_array_spec {
    claim_type type;
    unsigned dims;
    size_t shape[CLAIM_MAX_DIMS];
    size_t record_size; /**< Bytes of a CLAIM_RECORD. */
    claim_split split[CLAIM_MAX_DIMS];
    size_t cycle[CLAIM_MAX_DIMS];  /**< Block length of a cyclic dimension; 0 means 1. */
    size_t halo[CLAIM_MAX_DIMS];   /**< Cells on either side of a part; not where it is cyclic. */
    bool periodic[CLAIM_MAX_DIMS]; /**< The halo wraps around. */
    claim_alignment align;
    unsigned max_places; /**< Use only so many places, home first; 0 means all. */
    /** Rebalance in every change of the claim, unless that would gain less than 3%. */
    bool follow;
} claim_array_spec;

/**
 * Make an array that lives until claim_array_destroy() or the claim's retreat.
 *
 * Arrays of one claim with the same splits and the same extents where they are split, and those
 * aligned with them, are a family: a new one takes the blocks of the living ones, and all move when
 * one does.
 * Suspends while any array of the claim moves.
 * @retval CLAIM_INVALID    The spec contradicts itself, or the claim has retreated.
 * @retval CLAIM_NO_MEMORY  Nothing was made.
 */
CLAIM_API claim_status claim_array_create(claim_t claim, const claim_array_spec *spec,
                                          claim_array *out);

/**
 * Suspends until no part is open, as a move does. A held part stays until it is released.
 * @retval CLAIM_BUSY  The caller, or an activity that waits for it, has the array open.
 */
CLAIM_API claim_status claim_array_destroy(claim_array array);

/** Write or read @p count elements, from row-major position @p first. Puts reach all replicas. */
CLAIM_API claim_status claim_array_put(claim_array array, size_t first, size_t count,
                                       const void *from);
CLAIM_API claim_status claim_array_get(claim_array array, size_t first, size_t count, void *into);

/** The place that has the element at a row-major position, or its first replica. */
CLAIM_API claim_status claim_array_locate(claim_array array, size_t position, claim_place *out);

/** The same with no status: id 0 on failure. */
CLAIM_API claim_place claim_array_owner(claim_array array, size_t position);

/**
 * Copy between arrays of one type and shape, whatever their distributions and claims.
 * Suspends until the places have copied.
 */
CLAIM_API claim_status claim_array_copy(claim_array to, claim_array from);

/** The same with the order of dimensions reversed. The two may be one square array. */
CLAIM_API claim_status claim_array_transpose(claim_array to, claim_array from);

/**
 * Spread the array's family over the claim's places as they are now.
 *
 * Without this call or `follow`, elements move only when one of the array's places leaves. If they
 * already lie right, it returns at once. Otherwise it suspends until no part is open.
 * @retval CLAIM_BUSY       The caller, or an activity that waits for it, has one of them open;
 *                          or a part is held.
 * @retval CLAIM_NO_MEMORY  Nothing has moved, and nothing is lost.
 */
CLAIM_API claim_status claim_array_rebalance(claim_array array);

/** The same for all arrays of a claim, in one round: all move, or none. */
CLAIM_API claim_status claim_rebalance(claim_t claim);

/**
 * Reduce all elements to one value of the array's type. Floating-point sums are exact until they
 * are rounded at the end, so no result depends on the distribution, the places or the cores.
 * Suspends until the places have done their parts.
 * @retval CLAIM_INVALID  The type lacks the operation, or there is no element to be the extreme.
 */
CLAIM_API claim_status claim_array_reduce(claim_array array, claim_op op, void *result);

/**
 * The sum of the products of two matching CLAIM_F64 or CLAIM_F32 arrays. Each product is rounded to
 * a double, which is exact only for CLAIM_F32. The products are then summed as by
 * claim_array_reduce(), so the result does not depend on the distribution, the places or the cores.
 */
CLAIM_API claim_status claim_array_dot(claim_array a, claim_array b, double *result);

/** What has travelled since the array was made. */
typedef struct claim_array_traffic {
    uint64_t moves;    /**< Redistributions that changed its blocks. */
    uint64_t moved;    /**< Elements that they gave to a place which did not have them. */
    uint64_t remapped; /**< Those among them that went as whole pages, with no copy. */
    uint64_t fetched;  /**< Elements that copies and broadcasts brought from another place. */
} claim_array_traffic;

typedef struct claim_array_info {
    claim_t claim;
    claim_array_spec spec; /**< With defaults filled in; it makes another array like this one. */
    size_t size;           /**< Elements. */
    size_t element_size;
    unsigned places; /**< Over which it is spread now; some may have empty parts. */
    claim_array_traffic traffic;
} claim_array_info;

CLAIM_API claim_status claim_array_inspect(claim_array array, claim_array_info *out);

/* A spec and an info may gain fields, so calls pass the sizes that the program was compiled with.
 * In C and C++ the names above do that. Bindings for other languages call the sized functions. */
CLAIM_API claim_status claim_array_create_sized(claim_t claim, const claim_array_spec *spec,
                                                size_t spec_size, claim_array *out);
CLAIM_API claim_status claim_array_inspect_sized(claim_array array, claim_array_info *out,
                                                 size_t size, size_t spec_size);

static inline claim_status claim_array_create_inline(claim_t claim, const claim_array_spec *spec,
                                                     claim_array *out)
{
    return claim_array_create_sized(claim, spec, sizeof *spec, out);
}

static inline claim_status claim_array_inspect_inline(claim_array array, claim_array_info *out)
{
    return claim_array_inspect_sized(array, out, sizeof *out, sizeof out->spec);
}

#define claim_array_create claim_array_create_inline
#define claim_array_inspect claim_array_inspect_inline
