/* The giver's side of a promise (see promise.c): it offers the core to the heir itself. Where that
 * fails, the manager does so when it hears of the commit. */
#pragma once

#include "manager/client/state.h"

/* The core has been let go of: if it is promised, offer it to its heir. */
void handover_pass(struct client *client, unsigned core);

/* In the child of a fork, which has none of the threads that would see a core off. */
void handover_forget(unsigned core_count);

/* For lease_will_see_off() and lease_see_off(). */
bool handover_expect(unsigned core);
void handover_finish(unsigned core);
