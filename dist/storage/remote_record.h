/* Copies of an array's record on hosts other than 0. */
#pragma once

#include "dist/storage/array.h"

/* On host 0, under the array's store_lock: give a record to each host with a place in `layout`. */
claim_status record_send(struct array *array, const struct array_layout *layout);

/* On host 0, likewise, after the hosts with no place of the array have ended their records. */
void record_forget_unused_hosts(struct array *array);

/* On another host: have host 0 send this one a record. */
claim_status record_fetch(claim_array handle);
