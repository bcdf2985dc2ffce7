/* CLAIMS_TRACE: spans of all hosts, in one file that host 0 writes in the Trace Event format.
 * Thread-safe. */
#pragma once

#include <claims/types.h>

void trace_init(const char *name);

/* On host 0. Does nothing if the file is open. */
claim_status trace_open(void);

/* `name` must need no escaping in JSON. `tile` is -1 outside any claim. */
void trace_add(const char *name, int64_t began_ns, int64_t length_ns, int tile);

/* On host 0: fetch what the other hosts still hold. */
void trace_flush_job(void);

void trace_close(void);
