/* The part of an all-reduce that crosses hosts. */
#pragma once

#include "base/element.h"
#include "runtime/team/members.h"

/* All zeroes is a barrier. */
struct host_reduction {
    element_combiner *combine;
    size_t size, count; /* of the elements */
    bool by_doubling;   /* the order that one host would use; otherwise that of the ranks */
    bool exact;         /* the order does not matter */
};

/* For a host's root, while its members wait: leave the result in every member's values. */
claim_status reduce_across_hosts(const struct team *team, uint32_t purpose,
                                 const struct host_reduction *reduction);
