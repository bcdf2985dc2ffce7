/* Why a team has failed on this host.
 *
 * A member that fails and returns leaves others waiting, whose calls then fail too. Its own failure
 * is the cause, which the team must report whichever host ends first. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

#define TEAM_MEMBER_RETURNED                                                                       \
    "a team member returned, or failed a barrier or all-reduce, while others waited for it in one"
#define TEAM_MEMBERS_DISAGREE                                                                      \
    "the members of a team disagree: they make different collective calls, or give them "          \
    "different arrays, counts, types or operations"

/* All zeroes is none. */
struct first_failure {
    atomic_bool is_taken; /* whoever sets it writes `why` and then `status` */
    _Atomic claim_status status;
    char why[ERROR_CAPACITY];
};

struct team_failure {
    struct first_failure of_calls;  /* what the members' collective calls return */
    struct first_failure of_member; /* with which one has returned; it fails no call by itself */
};

/* True if it is the first. */
bool first_failure_keep(struct first_failure *first, claim_status status, const char *why);

/* Overwrites both only if there is one. */
void first_failure_peek(const struct first_failure *first, claim_status *status, const char **why);

/* Likewise, with what the other hosts are to report. */
void team_failure_peek_cause(const struct team_failure *failure, claim_status *status,
                             const char **why);

static inline bool team_has_failure(const struct team_failure *failure)
{
    return atomic_load(&failure->of_calls.is_taken) || atomic_load(&failure->of_member.is_taken);
}
