/* The client's side of a hand-over (manager/ledger/handover.h): it releases a core, and passes it
 * to the next holder if the manager has named one. Where that fails, the manager does the passing.
 */
#pragma once

#include "manager/client/state.h"

/* Under the client's lock, once nothing runs there. release_wake() must follow in this thread. */
void release_core(struct lease *lease, unsigned core, bool idle);

/* Wake whoever this thread has passed a core to, who may take the CPU from it at once. */
void release_wake(void);

/* In the child of a fork, which must not keep other processes' pages mapped. */
void release_forget(unsigned core_count);
