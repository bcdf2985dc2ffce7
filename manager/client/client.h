/* A process's calls to its manager. The process is the authority on what it holds: a message only
 * reports a change that has been made here, and a new connection begins by telling everything. So
 * a message that dies with a manager needs no second sending. */
#pragma once

#include "manager/client/state.h"

/* All that follows needs the lock. */
claim_status client_of_process(struct client **out);
bool client_is_inherited(const struct client *client);

/* Look at the cpuset and the quota, and tell the manager if they have changed. At most every
 * 100 ms, also mend the threads' pins. */
void client_look(struct client *client);

/* Send the message that client_begin() began. It has no answer. */
void client_tell(struct client *client);

/* Lets go of the lock while it waits. On success each lease's `now` is its grant. */
claim_status client_call(struct client *client, struct call *call);
