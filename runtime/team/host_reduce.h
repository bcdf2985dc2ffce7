/* The part of a barrier or all-reduce that crosses hosts, for each host's first member. */
#pragma once

#include "base/element.h"
#include "runtime/team/mail.h"

/* With a count of 0, a barrier. */
struct reduction {
    element_combiner *combine;
    size_t size, count; /* of the elements */
    bool commutes;      /* bit for bit, which a minimum of two zeroes does not */
};

/* The first member of each of the team's blocks has that block's sum in its values, which this
 * overwrites. The result is left in the caller's. */
claim_status reduce_across_hosts(const struct team_call *call, const struct reduction *reduction);
