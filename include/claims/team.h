/* Teams: one activity on each core of a claim, in step.
 * Ranks and sizes are read at once. The other calls may suspend. */
#pragma once

#include <claims/types.h>

/**
 * Run a closure once on each core of this claim, and wait as a finish does.
 *
 * Each member has its own copy of the bytes. Ranks follow the order of places, and a place that
 * has lost its cores still has one member. A claim runs one team at a time; others wait.
 * @retval CLAIM_INVALID  The caller is outside any claim, or inside a team.
 */
CLAIM_API claim_status claim_team(claim_fn *fn, const void *arg, size_t size);

/** The member's rank and the team's size; 0 and 1 for any other caller. */
CLAIM_API unsigned claim_team_rank(void);
CLAIM_API unsigned claim_team_size(void);

/** The same among the members at this place. */
CLAIM_API unsigned claim_team_place_rank(void);
CLAIM_API unsigned claim_team_place_size(void);

/**
 * Wait for every member. Outside a team, or if a member has returned without coming here, the
 * activity fails with CLAIM_INVALID and goes on.
 */
CLAIM_API void claim_barrier(void);

/**
 * Combine @p count values from every member, and give each the same result. Also a barrier.
 * The order of combining depends only on the team's size.
 * @retval CLAIM_INVALID  As for claim_barrier(), or the members' arguments differ.
 */
CLAIM_API claim_status claim_all_reduce(void *values, size_t count, claim_type type, claim_op op);

/** What <claims/mpi.h> is built on: the Fortran handle of claim_team_comm()'s result, or -1. */
CLAIM_API claim_status claim_team_communicator(int *handle);
