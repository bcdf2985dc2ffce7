/* A running server: its manager, its events and its connections. */
#pragma once

#include "manager/ledger/manager.h"
#include "manager/server/listener.h"
#include "manager/server/options.h"

#include <event2/event.h>
#include <sys/resource.h>

/* It begins with its struct peer. */
struct connection;

struct server {
    struct manager manager;
    struct manager_host host;
    const struct listener *listener;
    const struct server_options *options;
    struct event_base *base;
    struct event *arrival, *resume_arrivals, *timer, *signals[2], *owner_died, *cpus_changed;
    LIST_HEAD(, connection) connections;
    unsigned connection_count;
    rlim_t descriptor_limit;
    int64_t timer_due, unused_since, linger_ns;
    bool asked, any_overflowed, stopping;
    bool outdated; /* CPUs have gone or come */
};

static inline void free_event(struct event *event)
{
    if (event != NULL)
        event_free(event);
}

/* Open the record if it is not open yet, and honour its grants. Without one, a successor could
 * grant the same cores again, so no client is let in until this succeeds. */
claim_status server_need_record(struct server *server);
