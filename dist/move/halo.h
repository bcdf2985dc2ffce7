/* Halo exchange. */
#pragma once

#include "dist/storage/array.h"

/* Send what this host's parts of a pinned or frozen array have for any halo. Within one process it
 * cannot fail. */
claim_status halo_send_all(const struct array *array);
