/* Hosts: the processes that a program runs as. The layers above reach another host's memory only
 * through closures, sent to one of its places or through host_call(). */
#pragma once

#include <claims/types.h>

/* Compare with handle_host() to tell whether an object's memory is in reach. */
unsigned host_self(void);

/* Run a short closure that waits for nothing in the process of `host`, on no core in particular,
 * and copy its bytes back. Works from any thread. */
claim_status host_call(unsigned host, claim_status (*fn)(void *arg), void *arg, size_t size);
