/* What a program tells host 0 about the moves of an array. */
#pragma once

#include "dist/layout/costs.h"

#include <claims/types.h>

/* From any host. `costs` is borrowed, and is for so many rows; its total may be 0. */
claim_status family_state_costs(claim_array array, ptrdiff_t rows, const struct row_costs *costs);
