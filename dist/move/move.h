/* Bringing a frozen array's elements from its present parts to its coming ones. */
#pragma once

#include "dist/storage/array.h"

/* On each host: make the coming placement. It takes over `layout`, as placement_create() does. */
claim_status move_begin(struct array *array, struct array_layout *layout);

/* On host 0: do all that can fail, on all hosts. The old parts stay whole. */
claim_status move_copy(struct array *array);

/* On each host: move the rest, and make the coming placement the present one, if there is one. */
void move_commit(struct array *array);

/* Or else drop it, likewise. */
void move_abort(struct array *array);
