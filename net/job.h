/* A job: the ranks that an MPI launcher started, as the hosts of one program. */
#pragma once

#include "net/hooks.h"
#include "os-shim/machine.h"

/* Under a launcher: load the transport and connect to the other ranks. Otherwise it does nothing.
 * If one rank fails then all do, unless the transport could not be loaded. */
claim_status job_join(const struct net_hooks *hooks);

/* On every host except 0: serve calls until job_end(), and return its result. */
int job_serve(void);

/* On host 0, when nothing runs on the others any more. */
void job_end(int result);

/* Over all hosts: how many places a claim can have. */
unsigned job_tiles(const struct machine *machine);

/* The most on any one host. */
unsigned job_most_tiles(void);

/* The host name and process id of rank 0, as in "a:1234". */
const char *job_name(void);
