/* The time constants of the manager and its clients. The policy has its own. */
#pragma once

#include "base/timing.h"

#define NEVER INT64_MAX

/* A pause, and a report of runnable threads, are repeated this often, and lapse when three have
 * been missed. So neither end depends on the other to be alive and running. */
#define REPEAT_NS (300 * MILLISECONDS)
#define LAPSE_NS (3 * REPEAT_NS)

/* Enough for a running client on a loaded machine to do what it has begun: to let go of a core, or
 * to connect again. A client that has no manager tries at least this often. */
#define GRACE_NS (500 * MILLISECONDS)

/* Time for a service manager to restart claimsd, and then for all clients to find it. */
#define TAKEOVER_NS (5 * SECONDS)

/* A manager that leaves a message unanswered for this long, or a client that leaves one unfinished,
 * is taken to be stopped. */
enum { SILENT_SECONDS = 10 };

/* An MPI rank waits no longer for its first cores, as the others spin while they wait for it. */
#define RANK_WAIT_NS (30 * SECONDS)
