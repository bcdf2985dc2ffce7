/* One round of asking the hosts' managers for one alternative of a constraint. On host 0. */
#pragma once

#include "claims/change_request.h"

/* A round in which each host waits for its part of the minimum. */
struct waiting_round {
    unsigned round, vain_waits;
    int64_t deadline_ns, idle_ns;
};

/* Fill in the change's offer, with the host claims waiting for its end. On failure none is, and
 * `*possible` is set if waiting could help. `queue` may be NULL. */
claim_status gather_offers(struct claim *claim, const struct change_request *request,
                           unsigned alternative, struct waiting_round *queue, bool *possible);
