/* Finding a cycle in the wait graphs of all hosts. */
#pragma once

#include "runtime/schedule/wait_graph.h"

/* List the calling thread now, as awaiting all of `ids`, and say whether one of them awaits it.
 * `wait` starts as all zeroes, and may be passed again. Waits for the other hosts. */
claim_status deadlock_find_cycle(struct wait_record *wait, const uint64_t *ids, size_t count,
                                 bool *found);

/* Add an edge to `thread`, the caller, from all that cannot happen until it goes on. */
void deadlock_add_dependents(struct wait_graph *graph, uint64_t thread);
