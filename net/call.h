/* Remote calls: closures that run on a host, at no place.
 *
 * All work from any thread, also with `host` equal to host_self(). The core of an activity that
 * waits for a reply runs other activities. Calls to one host run in no promised order, and may run
 * at once. */
#pragma once

#include "net/host.h"

/* Run a closure that waits for no activity and no host, on whichever thread receives it, and copy
 * its bytes back on success. That thread may be in the middle of a wait, so claim_here() and the
 * like mean nothing there. */
claim_status host_call(unsigned host, host_fn *fn, void *arg, size_t size);

/* The same for a closure that may wait. On another host it gets a thread outside any claim. */
claim_status host_run(unsigned host, host_fn *fn, void *arg, size_t size);

/* On several different hosts at once, along a tree, with nothing copied back; `fn` must not write
 * to the bytes. Waits for all, and returns the first failure. */
claim_status host_call_each(const unsigned *hosts, unsigned count, host_fn *fn, const void *arg,
                            size_t size);
claim_status host_run_each(const unsigned *hosts, unsigned count, host_fn *fn, const void *arg,
                           size_t size);

/* host_call() on several hosts at once, with a closure of `size` bytes for each. That is a multiple
 * of their alignment. After a failure, any of them may not have come back. */
claim_status host_gather(const unsigned *hosts, unsigned count, host_fn *fn, void *args,
                         size_t size);

/* As host_call(), but nobody waits for it or hears of its failure. Once sent it is sure to run, as
 * the receiver keeps it on its stack. */
enum { HOST_POST_BYTES = 36 << 10 };
claim_status host_post(unsigned host, host_fn *fn, const void *arg, size_t size);
