/* Taking over from a manager that has ended. */
#pragma once

#include "manager/ledger/state.h"

/* Honour the record's grants whose holders live, and enter every later one there. */
claim_status manager_recover(struct manager *manager, struct record *record);
