/* Starting the user's own manager. */
#pragma once

#include "os-shim/manager/address.h"

/* Returns once a manager has taken `address`: this one or a rival. The calling program gets no
 * child and no signal from it. */
claim_status launch_manager(const struct address *address);
