/* The manager: messages in, decisions out. It never waits, reads no clock and starts no thread, so
 * claimsd and the private manager run the same code. One thread at a time. */
#pragma once

#include "manager/ledger/state.h"

/* Call manager_finish() whether or not it succeeds. */
claim_status manager_init(struct manager *manager, const struct machine *machine,
                          const struct manager_host *host, int64_t now);

/* The record keeps the grants, for a successor. */
void manager_finish(struct manager *manager);

/* Requests only join the line. If this fails, dismiss the peer. */
claim_status manager_receive(struct manager *manager, struct peer *peer,
                             struct wire_reader *message);

/* Answer what can be answered, and post notices. Cheap when nothing has happened. */
void manager_decide(struct manager *manager);
