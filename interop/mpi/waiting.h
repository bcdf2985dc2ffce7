/* What a rank does with its cores while it waits. Each library that stands in for MPI defines
 * these. They are called on the thread that waits, and must not call MPI. */
#pragma once

#include <stdint.h>

struct idle_wait {
    int64_t began_ns, now_ns;
};

/* At the start of every blocking call, so it must cost next to nothing. */
void waiting_call_begins(void);

/* From MPI's own loop, again and again, once that has been finding nothing to do. */
void waiting_idle(const struct idle_wait *wait);

/* At the end of every blocking call. `wait` is NULL unless waiting_idle() has been called. */
void waiting_call_ends(const struct idle_wait *wait);
