/* Bytes that an activity sends back to a caller who waits for it. */
#pragma once

#include <Python.h>
#include <claims.h>

struct reply {
    size_t size;
    char bytes[];
};

/* Starts as NULL. The first reply stays, and the caller frees it. */
typedef struct reply *_Atomic reply_slot;

/* Under the GIL. `slot` is an address in the process of `origin`. Consumes `bytes`, which is NULL
 * after an exception. A failure goes to the enclosing finish. */
void reply_send(claim_place origin, reply_slot *slot, PyObject *bytes);

/* The reply as bytes, or None. Empties the slot. */
PyObject *reply_take(reply_slot *slot);

/* Whether so many bytes for another place are better used where they are: they are many, and it is
 * in this process. For an activity without the GIL. */
bool can_skip_copy(size_t size, claim_place other);
