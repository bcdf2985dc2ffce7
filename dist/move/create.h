/* Making arrays. */
#pragma once

#include "dist/storage/array.h"

/* From any host. The stagger in `facts` is not used. */
claim_status create_array(const struct array_facts *facts, const struct array_pattern *pattern,
                          claim_array *out);
