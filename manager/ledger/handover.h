/* The manager's side of the one way in which a core changes hands (tests/models/handover.pml).
 *
 * A holder lets go of a core by marking its own word RELEASED, whatever the reason. The manager
 * collects the marks afterwards, and believes only that: a holder's word that it holds less.
 *
 * It may arrange ahead who is next, by one ticket in the words of both. The holder then passes the
 * core on by itself. Arrangements stand only while the manager sleeps: it ends them all before it
 * reads a message or decides, and makes them anew. */
#pragma once

#include "manager/ledger/state.h"

/* For a core that has a holder. Does nothing unless those two can pass it between them. */
void handover_arrange(struct manager *manager, unsigned core, struct lease_record *next);

/* Book a free core to an elastic lease, and wake a thread there to take it. */
void handover_offer_core(struct ledger *ledger, struct lease_record *lease, unsigned core);

/* True if the core was still on offer, and is now let go of. */
bool handover_withdraw_offer(struct ledger *ledger, struct lease_record *lease, unsigned core);

/* End all arrangements, and enter what `sender`, which may be NULL, has released. */
void handover_collect(struct manager *manager, struct holder *sender);

/* If nobody else could use or see its cores, the holder need not wake the manager for them. */
void handover_stop_listening(struct manager *manager, struct holder *holder);
