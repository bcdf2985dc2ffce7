/* Getting an offer for a claim from the managers of its hosts. On host 0. */
#pragma once

#include "claims/change_request.h"

/* Under the lock. True if asking would change nothing. */
bool negotiate_is_settled(struct claim *claim, const claim_constraint *want, bool sticky);

/* Whether the manager may keep the caller waiting, even for the core that it is on. */
bool negotiate_may_block(const struct change_request *request);

/* Fill in the change's offer, with the host claims waiting for its end. On failure none is. */
claim_status negotiate(struct claim *claim, const struct change_request *request);

/* Remember the last request if its change was committed. Otherwise, or at a retreat, forget it. */
void negotiate_record(struct claim *claim, bool committed);
