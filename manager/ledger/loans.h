/* Nobody waits behind idle cores: finds the first waiter that fits if idle holders lend theirs.
 * The policy places it, in a separate decision in which those cores are free. */
#pragma once

#include "manager/ledger/state.h"

/* After a decision: the waiter that manager->probe grants with idle cores, or NULL. */
struct request *loans_find_borrower(struct manager *manager);

/* Asks manager->decision. */
claim_status loans_ask_for_lender(struct manager *manager, struct request *request);
