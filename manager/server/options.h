/* What claimsd's command line sets. */
#pragma once

#include "manager/protocol/nested_pool.h"
#include "manager/server/hotplug.h"

struct server_options {
    struct hotplug *hotplug;
    hwloc_const_cpuset_t reserved; /* cores with any of these CPUs are kept out of the pool */
    unsigned user_cap;             /* or CLAIM_ALL */
    int64_t linger_ns;             /* exit when unused for this long; or NEVER */
    void (*log)(const char *format, ...) __attribute__((format(printf, 1, 2)));
    struct nested_pool nested_pool; /* if any, it exits when unused after the owner ends */
    int64_t time_cap_ns; /* revoke a process that has held cores for this long; 0 for never */
};
