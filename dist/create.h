/* Making arrays. */
#pragma once

#include "dist/array.h"

/* The array behind a broadcast: `pattern` is in the family of a living array of `claim`. */
claim_status create_snapshot(claim_t claim, const claim_array_spec *spec,
                             const struct pattern *pattern, claim_array *out);
