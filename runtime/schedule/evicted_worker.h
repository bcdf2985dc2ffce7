/* An evicted worker is one whose slot was taken away in the middle of an activity. Until its next
 * activity boundary, it shares the cores that its place has left. */
#pragma once

#include "runtime/schedule/place_scheduler.h"

void stray_add(struct worker *worker);
void stray_remove(struct worker *self);

/* After evictions: return once no stray runs on a core that its crew has lost. */
void strays_herd(void);

/* Whether a stray runs on this crew's cores, and so needs one of them to stay. */
bool strays_share(const struct crew *crew);
