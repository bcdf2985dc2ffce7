/* What a manager tells the ranks of jobs, which can leave this host and come back. */
#pragma once

#include "manager/ledger/state.h"

/* After a decision: mark the leases that keep a waiter out, and tell of any new room. */
void jobs_post(struct manager *manager);
