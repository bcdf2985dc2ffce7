/* All-reduces of many values across hosts. */
#pragma once

#include "base/element.h"
#include "runtime/team/mail.h"

enum { LARGE_REDUCE_BYTES = 8 << 10 };

/* Reduce the member's `values`, in the order of ranks. All members meet before it, having set them,
 * and after it, since letters borrow them. */
claim_status reduce_large(const struct team_call *call, element_combiner *combine, size_t size);
