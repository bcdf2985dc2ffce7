/* A request for a change of a claim, and the places that it must keep. On host 0. */
#pragma once

#include "claims/coordinator.h"
#include "runtime/place/ancestry.h"

/* Whoever asked for a change, which may be on another host. */
struct requester {
    unsigned host, core; /* NO_CORE unless it runs in the claim */
    struct ancestry ancestry;
};

struct change_request {
    const claim_constraint *want;
    const struct requester *requester; /* NULL for an invade */
    bool sticky;
    struct lease *lease; /* of an invade on one host, which opens all its leases together */
    /* With several hosts: */
    bool home_here;      /* the home must be on host 0 */
    bool waits;          /* for as long as it takes, unless `want` says otherwise */
    unsigned most_cores; /* above the minimum; or CLAIM_ALL */
};

/* The list is in the coordinator's scratch. */
struct place_list request_kept_places(struct claim *claim, const struct change_request *request);

/* The requester's core if it is on that host, or NO_CORE. */
unsigned request_favorite_core(const struct change_request *request, unsigned host);
