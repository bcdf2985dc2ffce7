/* The manager behind a socket, on libevent. One to a process. */
#pragma once

#include "manager/protocol/nested_pool.h"
#include "manager/server/hotplug.h"
#include "manager/server/listener.h"

struct server_options {
    struct hotplug *hotplug;
    hwloc_const_cpuset_t reserved; /* cores with any of these CPUs are kept out of the pool */
    unsigned user_cap;             /* or CLAIM_ALL */
    int64_t linger_ns;             /* exit when unused for this long; or NEVER */
    void (*log)(const char *format, ...) __attribute__((format(printf, 1, 2)));
    struct nested_pool
        nested_pool;     /* if it serves one, it does not linger once the owner has ended */
    int64_t time_cap_ns; /* revoke a process that has held cores for this long; 0 for never */
};

/* Serve until SIGTERM or SIGINT, or until unused. The record keeps the grants for a successor.
 * When CPUs go or come, the manager hangs up on everyone and becomes its own successor. */
claim_status server_run(const struct listener *listener, const struct server_options *options);
