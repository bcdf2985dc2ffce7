/* Arrays in changes of their claim. A claim's store is one of its listeners. */
#pragma once

#include "dist/move/store.h"

/* On host 0: the claim's store, which is made at the first call. */
claim_status store_of_claim(claim_t claim, struct array_store **out);

/* On host 0: find a living array, and lock its store. */
claim_status store_lock_array(claim_array handle, struct array_store **store, struct array **array);
