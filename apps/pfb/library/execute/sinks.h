/* The order in which the folds and outputs of a pass take in their blocks. */
#pragma once

#include "pass_plan.h"

/* For a plan that knows its live nodes and its axes. False if there are too many. */
bool plan_list_sinks(struct field_graph *graph, uint32_t outputs, struct pass_plan *plan);

/* The end of the sinks that take the same blocks as sink `first`. */
unsigned plan_sweep_end(const struct field_graph *graph, const struct pass_plan *plan,
                        unsigned first);
