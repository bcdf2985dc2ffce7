/* Reading and writing another host's memory. */
#pragma once

#include "net/host.h"

/* Move `bytes` between this process and memory that `locate` finds on `host`, with no copy on the
 * way. `locate` runs as for host_call(); its closure is at most HOST_LOCATOR_BYTES. */
claim_status host_read(unsigned host, host_locate_fn *locate, const void *arg, size_t size,
                       void *into, size_t bytes);
claim_status host_write(unsigned host, host_locate_fn *locate, const void *arg, size_t size,
                        const void *from, size_t bytes);
