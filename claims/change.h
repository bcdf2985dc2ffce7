/* Changing a claim, on host 0: every change is a request, then a confirm or a cancel. */
#pragma once

#include "claims/negotiate.h"

/* Get an offer and add its new places and cores. For a claim with no places yet, that is the whole
 * change. */
claim_status change_ask(struct claim *claim, const struct change_request *request);

/* With `change_id` NULL, a whole sticky reinvade. */
claim_status change_start(claim_t handle, const struct change_request *request,
                          uint64_t *change_id);
claim_status change_end(uint64_t change_id, const struct requester *requester, bool confirming);

/* NULL, with the cause, if the change has ended. */
struct claim *lock_changing(uint64_t change_id);
