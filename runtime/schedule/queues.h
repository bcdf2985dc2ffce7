/* What waits at a place for a core: messages, and the tasks of workers that have no slot. */
#pragma once

#include "runtime/schedule/place_scheduler.h"

/* Keep the tasks of a worker without a slot in reach of the thieves of its place. */
void detached_deque_add(struct worker *worker);

void detached_deque_remove(struct worker *worker);
struct worker *detached_deque_first(struct place_scheduler *scheduler);

void scheduler_enqueue(struct message *message);

/* The first message, if it is at `place` and inside `within`. Either may be NULL for any. */
struct message *scheduler_take_message(struct place_scheduler *scheduler, const struct place *place,
                                       const struct scope *within);
