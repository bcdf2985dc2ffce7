/* Ending a command whose time is up: first with SIGTERM to all its processes, then with SIGKILL. */
#pragma once

#include "apps/claims/run/child.h"
#include "os-shim/tree/tree.h"

struct time_limit {
    int64_t deadline_ns; /* on clock_now_ns(); INT64_MAX for none */
    bool has_expired;
};

/* Do what is due. A revoked claim has no time left. Returns whether it has sent signals. */
bool time_limit_serve(struct time_limit *limit, bool is_revoked, const struct child *child,
                      struct tree *tree);
