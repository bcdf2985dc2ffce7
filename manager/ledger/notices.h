/* What holders are told unasked: recalls, offers, and that a request would change something. */
#pragma once

#include "manager/ledger/state.h"

void notices_post(struct manager *manager);
void notices_promise(struct manager *manager);
void notices_find_unresponsive(struct manager *manager);
void notices_withdraw(struct manager *manager, struct lease_record *lease);

/* True if the core was still on offer, and is now let go of. */
bool notices_withdraw_offer(struct ledger *ledger, struct lease_record *lease, unsigned core);
void notices_settle(struct manager *manager, struct lease_record *lease);
