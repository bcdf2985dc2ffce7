/* The connection to claimsd, and to its successors. Callers take turns to read answers for all. */
#pragma once

#include "manager/client/state.h"

/* If no manager listens, the first succeeds and leaves no channel. */
claim_status socket_link_connect(struct client *client);
void socket_link_tell(struct client *client);
claim_status socket_link_call(struct client *client, struct call *call);

/* Send WIRE_RELEASED. Lets go of the lock meanwhile, as the manager may give our core away. */
void socket_link_flush(struct client *client);
