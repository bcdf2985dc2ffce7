/* What waits at a place for a core: messages, and the tasks of workers that have no slot. */
#pragma once

#include "runtime/schedule/place_scheduler.h"

/* Keep the tasks of a worker without a seat in reach of the thieves of its place. */
void crew_list_orphan(struct worker *worker);

void crew_unlist_orphan(struct worker *worker);
struct worker *crew_first_orphan(struct crew *crew);

void crew_post(struct message *message);

/* The first message, if it is at `place` and inside `within`. Either may be NULL for any. */
struct message *crew_take_message(struct crew *crew, const struct place *place,
                                  const struct scope *within);
