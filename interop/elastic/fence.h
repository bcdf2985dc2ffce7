/* The CPUs that this process may claim. While it is the only one of its command to make claims,
 * they are all the job's. Several keep inside the command's fence, or together they could hold more
 * cores than it asked for. One thread at a time. */
#pragma once

#include "interop/elastic/settings.h"
#include "os-shim/machine.h"

/* Before the first claim. Both arguments are kept. */
claim_status fence_prepare(const struct machine *machine, const struct elastic_settings *settings);

/* Looks for kin. True the one time that this narrows the CPUs. */
bool fence_closes(void);

/* Once it has closed. */
bool fence_holds(const unsigned *cores, size_t count);
void fence_confine_threads(void);

void fence_forget_parent(void);
