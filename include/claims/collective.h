/* More that the members of a team do together; <claims/team.h> has barriers and all-reduces.
 *
 * Every member makes the same calls in the same order. A call suspends until the caller has its
 * result, and need not wait for all members. Buffers are the caller's again when it returns.
 * Each returns CLAIM_INVALID outside a team. If a member has returned, passes a bad argument or
 * disagrees with the others, the team fails, and so does each call that waits for that member. */
#pragma once

#include <claims/types.h>

/** Copy the @p size bytes of member @p root to all others. */
CLAIM_API claim_status claim_team_broadcast(void *bytes, size_t size, unsigned root);

/**
 * Give each member the combination of its own @p count values with those of all lower ranks.
 * The order of combining depends only on the rank.
 */
CLAIM_API claim_status claim_team_scan(void *values, size_t count, claim_type type, claim_op op);

/**
 * Give each member the sum of all members' products `a[i] * b[i]`, or of their `a[i]` if @p b is
 * NULL. It is exact as claim_array_dot() is, so it does not matter who has which terms. A barrier.
 */
CLAIM_API claim_status claim_team_dot(const double *a, const double *b, size_t count,
                                      double *result);

/**
 * Give member @p root the @p size bytes of each member, in the order of ranks.
 * @param all  Room for all of them at the root; not used elsewhere.
 */
CLAIM_API claim_status claim_team_gather(const void *own, size_t size, void *all, unsigned root);

/** The same, for every member. */
CLAIM_API claim_status claim_team_all_gather(const void *own, size_t size, void *all);

/**
 * Send the r-th @p size bytes of @p from to member r, and receive its bytes as the r-th of @p into.
 * The two may be the same buffer.
 */
CLAIM_API claim_status claim_team_all_to_all(const void *from, size_t size, void *into);

/**
 * The same with sizes that vary. @p from has `sizes[r]` bytes for each member r, side by side.
 * @param[out] into        What came, likewise. Free it with free().
 * @param[out] into_sizes  The bytes that came from each member.
 */
CLAIM_API claim_status claim_team_all_to_all_varying(const void *from, const size_t *sizes,
                                                     void **into, size_t *into_sizes);
