/* Halo exchange. */
#pragma once

#include "dist/array.h"

/* Fill all halos of a pinned or frozen array. Within one process it cannot fail. */
claim_status halo_refresh(const struct array *array);
