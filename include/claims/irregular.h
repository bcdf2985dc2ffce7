/* Irregular work on arrays: reading and writing by lists of row-major positions, cutting blocks by
 * the cost of their rows, and hearing of moves.
 *
 * In a team, these calls fail as those of <claims/collective.h> do. */
#pragma once

#include <claims/array.h>

/**
 * Store `values[k]` at `positions[k]`, with one message for each member or part that gets any.
 *
 * In a team of the array's claim every member calls it with its own list, and it returns when the
 * caller's place has all that is meant for it. The result is that of one loop over all lists, in
 * the order of the array's parts and then of ranks. So if members list what comes from their share
 * of some rows, it does not depend on the places and cores. The array may be open.
 *
 * Anywhere else it returns when the caller's values are stored. Calls may overlap.
 * @retval CLAIM_INVALID  A position is out of range, and nothing was stored; or the array has
 *                        replicas.
 */
CLAIM_API claim_status claim_array_scatter(claim_array array, size_t count, const size_t *positions,
                                           const void *values);

/** The same, but each value is combined with the element. */
CLAIM_API claim_status claim_array_accumulate(claim_array array, claim_op op, size_t count,
                                              const size_t *positions, const void *values);

/** A plan for fetching the same elements of an array again and again. */
typedef struct {
    uint64_t id;
} claim_gather;

/**
 * Make a plan in which each row of @p indices names the positions of @p source that the row's place
 * needs. It keeps its own copy of them, which moves with their family, so it stays valid whatever
 * moves. It lives until claim_gather_destroy() or the claim's retreat.
 * @param indices  Integers of 32 or 64 bits in the source's claim, split only by rows: a ragged
 *                 array of one dimension, or a plain one.
 */
CLAIM_API claim_status claim_gather_create(claim_array source, claim_array indices,
                                           claim_gather *out);
CLAIM_API claim_status claim_gather_destroy(claim_gather plan);

/**
 * For the rows that claim_part_share() gives a member: the element that the k-th index of row i
 * names is `values[slots[starts[i] + k]]`. This struct never grows.
 */
typedef struct claim_gathered {
    const void *values; /**< A copy, which only claim_gather_fetch() changes. */
    const uint32_t *slots;
    const size_t *starts; /**< One more than there are rows. */
    size_t rows;
} claim_gathered;

/**
 * Every member of a team calls these three. Opening waits for all of them, and works out the
 * messages if the indices or the source have moved. Neither moves until the plan is closed, and
 * @p out is valid as long.
 * @retval CLAIM_INVALID  An index is out of range; the message names it.
 */
CLAIM_API claim_status claim_gather_open(claim_gather plan, claim_gathered *out);
CLAIM_API claim_status claim_gather_close(claim_gather plan);

/**
 * Fill `values` of an open plan, with one message for each neighbouring place. It waits only for
 * those and for the members at the caller's place. Afterwards the source may be written again.
 */
CLAIM_API claim_status claim_gather_fetch(claim_gather plan);

/**
 * State the cost of each row of an array whose rows are split in blocks. It holds for the whole
 * family until the next call. Nothing moves now, but every later move cuts the blocks by cost.
 *
 * A rebalance, or a change with `follow`, moves the family only if that takes 3% or more off its
 * busiest core, and more than the move costs.
 * @param costs      Has as many rows, and is split only by blocks of rows. A row costs the sum of
 *                   its CLAIM_F64 elements; a row of a ragged array costs one more than it has
 * items.
 * @param move_cost  Of giving one row to another place, in the same unit. It may be 0.
 * @retval CLAIM_INVALID  The arrays are not like that, or a cost is negative or not finite.
 */
CLAIM_API claim_status claim_array_weigh(claim_array array, claim_array costs, double move_cost);

enum { CLAIM_MAX_NOTICE_BYTES = 256 };

/**
 * Run a closure after each move that changes the array's blocks, before the call that caused the
 * move returns. It runs in the first process, perhaps outside the claim. It may use arrays and
 * infect the claim, but must not change the claim.
 * An array has one such closure, of at most CLAIM_MAX_NOTICE_BYTES. A NULL @p fn removes it.
 */
CLAIM_API claim_status claim_array_on_move(claim_array array, claim_fn *fn, const void *arg,
                                           size_t size);
