/* Moving frozen arrays, in a list linked by `next_frozen`, to other places: all of them or none. */
#pragma once

#include "dist/array.h"

/* Do all that can fail. The old parts stay whole. */
claim_status move_prepare(struct array *list, const struct roll *roll);

/* One of these follows a prepare that succeeded. */
void move_commit(struct array *list);
void move_abort(struct array *list);
