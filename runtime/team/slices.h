/* The work of an all-reduce on the values of this host's members. Each member has one slice of
 * everyone's values. */
#pragma once

#include "runtime/team/host_reduce.h"

/* True if the first member's slice is all there is. */
bool is_one_slice(const struct reduction *reduction);

/* Leave the sum of each of the team's blocks in the values of its first member. Cannot fail. */
claim_status slice_fold(const struct team_call *call, const struct reduction *reduction);

/* Copy from the host's first member to the others. Cannot fail. */
claim_status slice_spread(const struct team_call *call, const struct reduction *reduction);
