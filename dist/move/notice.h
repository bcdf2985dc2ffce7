/* Telling a program that its arrays have moved. On host 0. */
#pragma once

#include "dist/move/store.h"

/* Under the store's lock: the arrays of its batch have moved. False if none has a closure. */
bool notices_mark(struct array_store *store);

/* Without that lock: run the closures that are due. */
void notices_deliver(struct array_store *store, claim_t claim);

/* Under the lock; a NULL `fn` removes the array's closure. */
claim_status notice_set(struct array *array, claim_fn *fn, const void *arg, size_t size);
