/* Room for threads that hold no cores: free cores first, then what elastic claims can spare. */
#pragma once

#include "manager/policy/plan.h"

/* Sets cores aside for the loads. They count as SAVED. */
void room_make(struct plan *plan);
