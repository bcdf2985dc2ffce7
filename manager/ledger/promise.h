/* A core that a change lets go of can pass to an elastic claim without waiting for the manager to
 * wake (tests/models/promise.pml). The heir is entered in the record, and a token is put on both
 * shared pages. The giver takes the token off its own to say that it has let go, and turns the
 * heir's into an offer. So the manager believes only a holder's word that it holds less.
 *
 * Promises stand only while the manager sleeps: it takes them all back before it reads a message or
 * decides, and makes them anew. */
#pragma once

#include "manager/ledger/state.h"

/* The first is for a core that is in the heir's target and is leaving its holder, and
 * needs a record. */
void promise_make(struct manager *manager, unsigned core, struct lease_record *heir);
void promises_take_back(struct manager *manager);

/* The same when a connection ends. Its process may have died between an offer and the wake-up. */
void promises_lose_giver(struct manager *manager);

/* A dead manager's promise may have been kept, or may yet be, until its heir has said what it
 * holds. Meanwhile the heir's word is good for the core, which is booked to it if it comes free. */
bool promise_was_to(const struct manager *manager, unsigned core, const struct holder *holder);
void promises_forget_old(struct manager *manager, const struct holder *holder);
