/* Activities at other places, for the layers above. */
#pragma once

#include <claims/types.h>

/* As claim_at_async(), for a caller that keeps the place from being destroyed until its finish
 * ends, as by holding up a listener's prepare. A place that is leaving admits it too. */
void host_at_async(claim_place place, claim_fn *fn, const void *arg, size_t size);
