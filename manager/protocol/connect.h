/* Which manager a process uses, and connecting to it. */
#pragma once

#include "manager/protocol/address.h"

enum manager_choice { MANAGER_DEFAULT, MANAGER_NAMED, MANAGER_PRIVATE };

/* What CLAIMS_MANAGER says, nested pools first. By default: the user's own manager if it runs, else
 * the system's if that does, else the user's own. */
claim_status address_choose(const struct machine *machine, enum manager_choice *choice,
                            struct address *out);

/* Connect to a manager that may be trusted. If none listens, *out is -1, the call succeeds, and
 * claim_error() says so. */
claim_status address_connect(const struct address *address, int *out);
