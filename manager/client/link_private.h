/* The manager inside the process. Callers run it themselves, under the client's lock. */
#pragma once

#include "manager/client/state.h"

/* A message or call is in the outbox on entry. */
claim_status private_link_open(struct client *client);
void private_link_tell(struct client *client);
claim_status private_link_call(struct client *client, struct call *call);
