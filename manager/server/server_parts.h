/* What the event loop (server.c) and its connections (connection.c) share. */
#pragma once

#include "manager/ledger/manager.h"
#include "manager/server/server.h"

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
    bool asked, any_clogged, stopping;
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

/* Takes the socket over, and closes it if the newcomer is refused. */
void connection_add(struct server *server, int socket);

/* For manager_host.shut. */
void connection_shut(struct peer *peer);

/* Neither tells the manager. */
void connection_close(struct connection *connection);
void connections_close_all(struct server *server);

/* Part with the peers that have left too much unread. */
void connections_dismiss_clogged(struct server *server);
