/* What holders are told unasked: recalls, offers, and that a request would change something. */
#pragma once

#include "manager/ledger/state.h"

void notices_post(struct manager *manager);
void notices_name_next_holders(struct manager *manager);
void notices_find_unresponsive(struct manager *manager);
void notices_withdraw(struct manager *manager, struct lease_record *lease);
void notices_settle(struct manager *manager, struct lease_record *lease);
