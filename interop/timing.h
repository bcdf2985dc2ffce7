/* When a rank that waits in MPI lends its cores, and how it then sleeps. */
#pragma once

#include "base/timing.h"

#include <sys/param.h>

/* Ranks with even loads wait this long for each other all the time, and a region with less work
 * loses more to a thread on another core than it gains. */
#define LEAST_LOAN_NS (THREAD_SWITCH_NS / 2)

/* Each look at MPI interrupts the borrower. Looks this far apart cost it about 4%. */
#define LENDER_NAP_NS (20 * THREAD_SWITCH_NS)

/* A nap after this much waiting makes the wait at most a sixteenth longer. */
static inline int64_t nap_after(int64_t waited_ns)
{
    return MIN(waited_ns / 16, BUSY_POLL_NS);
}
