/* Lending idle cores to a background claim that is paused on this host.
 *
 * In one process, whoever waits for a paused claim lends it cores (loan.h). But a caller has none
 * to lend on a host where it has no place, and the claim that holds that host may be waiting too.
 * So work that is stuck in a paused claim also runs on the cores of a claim of this process that
 * has been idle for a while, until that claim has work again. */
#pragma once

#include "runtime/place/local_claim.h"

/* The local claim may have become paused. Takes no local claim's lock. */
void idle_lending_watch(const struct local_claim *local);

/* The place has no slots and is about to be destroyed. Under no lock. */
void idle_lending_recall(const struct place *place);
