/* Starting the user's own manager. */
#pragma once

#include "manager/protocol/address.h"

/* Returns once a manager has taken `address`: this one or a rival. The calling program gets no
 * child and no signal from it. */
claim_status launch_manager(const struct address *address);

/* For a client that has lost its manager. One that is out of descriptors exits for a newcomer with
 * a higher limit, so if this process's is low, this waits for that newcomer to start the successor.
 */
void launch_let_others_go_first(const struct address *address);
