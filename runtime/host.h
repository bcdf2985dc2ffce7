/* Hosts: the processes that a program runs as. The layers above reach another host's memory only
 * through closures, sent to one of its places or through these calls.
 *
 * All work from any thread, also with `host` equal to host_self(), and a waiting activity's core
 * goes on working. Closures sent to one host run in no promised order, and may run at once.
 *
 * Host 0 makes the handles of claims, place-local storage and arrays, and runs their changes and
 * listeners. Another host keeps a replica under the same id with handle_adopt(). A place's handle
 * names the host that it is on. */
#pragma once

#include <claims/types.h>

enum { MOST_HOSTS = 4096 };

unsigned host_self(void);
unsigned host_count(void);

/* A failure goes back to the caller with its sentence. */
typedef claim_status host_fn(void *arg);

/* Run a closure that waits for no activity and no host, on whichever thread receives it, and copy
 * its bytes back on success. That thread may be in the middle of a wait, so claim_here() and the
 * like mean nothing there. */
claim_status host_call(unsigned host, host_fn *fn, void *arg, size_t size);

/* The same for a closure that may wait. On another host it gets a thread outside any claim. */
claim_status host_run(unsigned host, host_fn *fn, void *arg, size_t size);

/* Run a closure on this host that waits for others and must not stop halfway. So if the caller's
 * claim may be paused meanwhile, it gets a thread outside any claim. */
claim_status host_run_unpaused(host_fn *fn, void *arg);

/* On several hosts at once, with nothing copied back; `fn` must not write to the bytes. Waits for
 * all, and returns the first failure. */
claim_status host_call_each(const unsigned *hosts, unsigned count, host_fn *fn, const void *arg,
                            size_t size);
claim_status host_run_each(const unsigned *hosts, unsigned count, host_fn *fn, const void *arg,
                           size_t size);

/* As host_call(), but nobody waits for it or hears of its failure. */
claim_status host_post(unsigned host, host_fn *fn, const void *arg, size_t size);

/* Move `bytes` between this process and memory that `locate` finds on `host`, with no copy on the
 * way. `locate` runs as for host_call(); its closure is at most HOST_LOCATOR_BYTES. */
enum { HOST_LOCATOR_BYTES = 1024 };
typedef claim_status host_locate_fn(void *arg, void **memory);
claim_status host_read(unsigned host, host_locate_fn *locate, const void *arg, size_t size,
                       void *into, size_t bytes);
claim_status host_write(unsigned host, host_locate_fn *locate, const void *arg, size_t size,
                        const void *from, size_t bytes);

/* From a call with true until its match with false, other hosts are about to ask for things after
 * long silences, as in a move. This one then answers promptly. */
void host_stay_alert(bool alert);

/* As claim_at_async(), for a caller that keeps the place from being destroyed until its finish
 * ends, as by holding up a listener's prepare. A place that is leaving admits it too. */
void host_at_async(claim_place place, claim_fn *fn, const void *arg, size_t size);

/* A function that travels inside closure bytes goes as an object and an offset. NULL stays NULL,
 * and with one host both calls are casts. An import gives NULL, with the cause, if this process
 * has not loaded the object. */
typedef void any_fn(void);
uint64_t function_export(any_fn *fn);
any_fn *function_import(uint64_t exported);
