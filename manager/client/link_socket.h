/* The connection to claimsd, and to its successors. Callers take turns to read answers for all. */
#pragma once

#include "manager/client/state.h"

/* If no manager listens, the first succeeds and leaves no channel. */
claim_status socket_link_connect(struct client *client);
void socket_link_tell(struct client *client);
claim_status socket_link_call(struct client *client, struct call *call);

/* As client_tell(), but the message may wait for socket_link_flush(). True if it does. */
bool socket_link_defer(struct client *client);

/* Lets go of the lock while it sends. */
void socket_link_flush(struct client *client);
