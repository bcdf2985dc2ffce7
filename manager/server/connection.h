/* Bytes to and from one peer, which may be slow, silent or gone. */
#pragma once

#include "manager/server/state.h"

/* Takes the socket over, and closes it if the newcomer is refused. */
void connection_add(struct server *server, int socket);

/* For manager_host.shut. */
void connection_shut(struct peer *peer);

/* Neither tells the manager. */
void connection_close(struct connection *connection);
void connections_close_all(struct server *server);

/* Dismiss the peers that have left too much unread. */
void connections_dismiss_overflowed(struct server *server);
