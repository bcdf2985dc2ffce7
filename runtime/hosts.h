/* Other hosts, for the layers above, which reach their memory only through closures.
 *
 * Host 0 makes the handles of claims, place-local storage and arrays, and runs their changes and
 * listeners. Another host keeps a replica under the same id with handle_adopt(). A place's handle
 * names the host that it is on. */
#pragma once

#include "net/call.h"
#include "net/function.h"
#include "net/hooks.h"
#include "net/link.h"
#include "net/transfer.h"
#include "runtime/place/at.h"

/* Lets net/ wait and run handlers on this runtime's workers. */
extern const struct net_hooks worker_net_hooks;

/* Run a closure on this host that others wait for, and that must not stop halfway. If the caller's
 * claim is a background one, which may be paused at any time, it runs on a service thread. */
claim_status host_run_unpaused(host_fn *fn, void *arg);
