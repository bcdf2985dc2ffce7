/* Getting an offer for a claim from the managers of its hosts. On host 0. */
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
    /* With several hosts: */
    bool home_here;      /* the home must be on host 0 */
    bool waits;          /* for as long as it takes, unless `want` says otherwise */
    unsigned most_cores; /* above the minimum; or CLAIM_ALL */
};

/* Under the lock. True if asking would change nothing. */
bool negotiate_is_settled(struct claim *claim, const claim_constraint *want, bool sticky);

/* Whether the manager may keep the caller waiting, even for the core that it is on. */
bool negotiate_may_block(const struct change_request *request);

/* Fill in the change's offer, with the host claims waiting for its end. On failure none is. */
claim_status negotiate(struct claim *claim, const struct change_request *request);

/* With one host, for a lease that has been opened with others. Takes it over, even if it fails. */
claim_status negotiate_with_lease(struct claim *claim, const claim_constraint *want,
                                  struct lease *lease);

/* Remember the last request if its change was committed. Otherwise, or at a retreat, forget it. */
void negotiate_record(struct claim *claim, bool committed);
