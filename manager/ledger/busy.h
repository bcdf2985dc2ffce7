/* Where programs run that are no clients of this manager. */
#pragma once

#include "manager/ledger/ledger.h"

/* Set ledger->busy to the cores on which such a thread can be found within a millisecond. */
void busy_look(struct ledger *ledger);
