/* Which holders may lend: those that have used almost no CPU time for long enough, and those whose
 * claims are revoked. CPU time is sampled only while a request or a team waits, or for an observer.
 */
#pragma once

#include "manager/ledger/state.h"

message_handler on_usage, on_pool_usage, on_revoke;
void idleness_note_waiter(struct manager *manager);
void idleness_note_activity(struct manager *manager, struct holder *holder);
void idleness_sample(struct manager *manager, struct holder *holder);

/* Sample every holder if a request waits. Due at manager->next_sample. */
void idleness_look(struct manager *manager);

/* For a holder that is new, begins to hold cores anew, or has gone. */
void idleness_forget(struct manager *manager, struct holder *holder);

/* Bring its shared page up to date. */
void idleness_tell(const struct holder *holder);
void idleness_revoke(struct manager *manager, struct holder *holder);
void idleness_enforce_time_cap(struct manager *manager);
