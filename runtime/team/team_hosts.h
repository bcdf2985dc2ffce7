/* A team across hosts. Each host runs a team of its own, and only their root members
 * communicate. */
#pragma once

#include "runtime/place/local_claim.h"

#define TEAM_MEMBER_RETURNED                                                                       \
    "a team member returned, or failed a barrier or all-reduce, while others waited for it in one"
#define TEAM_MEMBERS_DISAGREE                                                                      \
    "the members of a team disagree about a barrier or all-reduce, or about its count, type or "   \
    "operation"

struct team_hosts {
    uint64_t claim_id;
    uint32_t serial;    /* the claim's turn */
    uint32_t exchanges; /* completed */
    bool may_pause;     /* a background claim's */
    bool has_passed_on;
    unsigned place_count, host_count, own_index;
    const claim_place *places; /* in the claim's order */
    unsigned *first_ranks;     /* by place, and the team's size at the end */
    unsigned *hosts;           /* in the order of their first places */
};

/* `place_count` if the place is not in the team. */
unsigned team_hosts_index_of(const struct team_hosts *across, const struct place *place);

/* On each host: make `bytes` the bitwise or of all hosts' bytes. A barrier among the roots. */
claim_status team_hosts_merge(struct team_hosts *across, uint32_t purpose, void *bytes,
                              size_t size);

/* Before and after this host's members take their cores. A team keeps its cores, so two that may be
 * paused could each wait for a host that the other has; they take the hosts in rising order. */
void team_hosts_await_lower_hosts(const struct team_hosts *across);
void team_hosts_pass_on(struct team_hosts *across);

/* This host is done, or has given up, and takes part in no more merges. If `status` is a failure,
 * the other hosts' merges fail with it and with claim_error(), so that the caller learns the cause
 * whichever host reports first. */
void team_hosts_leave(struct team_hosts *across, claim_status status);

/* Drop what was sent for teams of this claim that have ended. */
void team_hosts_forget(uint64_t claim_id);
