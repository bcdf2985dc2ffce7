/* Threads outside any claim, which run the calls from other hosts that may block. */
#pragma once

#include <claims/types.h>

/* Before any thread is pinned: service threads get the calling thread's mask. */
void service_init(void);

/* Run `fn` on an idle service thread, or on a new one. */
claim_status service_start(claim_fn *fn, void *arg);

/* Move the caller off this CPU, if it is a service thread. The kernel may take milliseconds to. */
void service_avoid_cpu(int cpu);
