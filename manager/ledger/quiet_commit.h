/* Commits that do not wake the manager; see enum quiet_commit. */
#pragma once

#include "manager/ledger/state.h"

void manager_allow_quiet_commit(struct manager *manager, struct lease_record *lease);

void manager_bar_quiet_commit(struct manager *manager);
