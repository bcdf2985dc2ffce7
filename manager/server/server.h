/* The manager behind a socket, on libevent. One to a process. */
#pragma once

#include "manager/server/listener.h"
#include "manager/server/options.h"

/* Serve until SIGTERM or SIGINT, or until unused. The record keeps the grants for a successor.
 * When CPUs go or come, the manager hangs up on everyone and becomes its own successor. */
claim_status server_run(const struct listener *listener, const struct server_options *options);
