/* Messages that must arrive: a step of a move that cannot be undone, or a halo that another host
 * is waiting for. */
#pragma once

#include <claims/types.h>

/* For `while (must_resend(send(...), &since_ns))`, with `since_ns` 0 at first. After
 * CLAIM_NO_MEMORY it sleeps and returns true. If memory stays short, it reports that and ends the
 * process, as the transport does: the hosts would disagree about an array, or wait for ever. */
bool must_resend(claim_status status, int64_t *since_ns);
