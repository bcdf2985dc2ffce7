/* Activities at other places, for the layers above. */
#pragma once

#include <claims/types.h>

/* As claim_at_async(), but it also enters a place that is leaving. The caller must keep the place
 * from being destroyed until the finish ends, for instance by delaying a listener's prepare. */
void host_at_async(claim_place place, claim_fn *fn, const void *arg, size_t size);
