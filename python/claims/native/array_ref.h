/* A distributed array as Python and stand-alone programs hold it. */
#pragma once

#include <claims.h>

/* A view with what a launch needs to know of its array. Valid on all ranks. */
struct array_ref {
    claim_view view;
    claim_t claim;
    claim_type type;
    size_t item_size, halo[CLAIM_MAX_DIMS];
};

claim_status array_ref_of(claim_array array, struct array_ref *out);

/* Set each element of the view to `item`, at its own place. */
claim_status array_fill(const struct array_ref *ref, const void *item);
