/* Large copies between two hosts that are processes of one kernel, straight from memory to memory.
 * A message would be copied by its receiver alone, who also pays for each fresh page. Here the two
 * hosts work from opposite ends until they meet. */
#pragma once

#include "net/host.h"

/* As host_write() if `writes`, else as host_read(). False if the caller has to send messages
 * instead: the copy is small, the host is far away, or the system does not allow it. */
bool direct_copy(unsigned host, host_locate_fn *locate, const void *arg, size_t size, void *own,
                 size_t bytes, bool writes);
