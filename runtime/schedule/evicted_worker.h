/* An evicted worker is one whose slot was taken away in the middle of an activity. Until its next
 * activity boundary, it shares the cores that its place has left. */
#pragma once

#include "runtime/schedule/place_scheduler.h"

void evicted_worker_add(struct worker *worker);
void evicted_worker_remove(struct worker *self);

/* After evictions: return once no evicted worker runs on a core that its scheduler has lost. */
void evicted_workers_repin(void);

/* Whether an evicted worker runs on this scheduler's cores, and so needs one of them to stay. */
bool evicted_workers_use(const struct place_scheduler *scheduler);
