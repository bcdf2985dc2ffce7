/* Opening a finish, and waiting for its activities. */
#pragma once

#include "runtime/schedule/activity.h"

/* NULL, with the cause, if there is no memory. */
struct scope *finish_open(struct worker *self);
claim_status finish_close(struct worker *self, struct scope *finish);
