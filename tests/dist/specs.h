/* Random specs for property tests. */
#pragma once

#include "tests/support/support.h"

/* Any type, splits, halos and limit, with at most about `most` elements. */
claim_array_spec random_spec(uint64_t *seed, size_t most);

/* An array with the given one's dimensions, at a random scale and offset. */
claim_array_spec random_aligned_spec(uint64_t *seed, const claim_array_spec *parent,
                                     claim_array with);
