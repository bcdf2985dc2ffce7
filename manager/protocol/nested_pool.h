/* The cores of a `claims run` are a nested pool, which its descendants share out through a claimsd
 * of their own, started on demand. They find it in CLAIMS_MANAGER, as
 *
 *     run:PID:START_TIME:MACHINE:CPUS;OUTER
 *
 * where OUTER is what the variable held before. */
#pragma once

#include "manager/protocol/address.h"
#include "os-shim/process.h"

#define NESTED_POOL_PREFIX "run:"

struct nested_pool {
    struct process_id owner;
    unsigned depth;   /* 1 for the outermost, and 0 for none. One process may own several. */
    const char *cpus; /* in the environment, up to a ';' */
    struct address address;
};

/* The innermost that is on this machine and still holds its cores. Returns CLAIMS_MANAGER from that
 * one on, or what follows them all. */
const char *nested_pool_find(const struct machine *machine, struct nested_pool *out);

claim_status nested_pool_cpus(const struct nested_pool *nested_pool, hwloc_cpuset_t cpus);

/* Set CLAIMS_MANAGER, so that `cpus` are a nested pool of this process. */
claim_status nested_pool_declare(const struct machine *machine, hwloc_const_cpuset_t cpus);

bool nested_pool_has_address(const struct address *address);

/* The claimsd that serves a nested pool, or 0 if none runs. Does not wait. */
pid_t nested_pool_manager(uid_t user, struct process_id owner, unsigned depth);

/* Ask that claimsd for the CPU time of its clients. Returns a socket for the caller to close, or
 * -1. Neither call waits. */
int nested_pool_ask_usage(uid_t user, struct process_id owner, unsigned depth);

/* False if the answer is yet to come. The time is negative if it is unknown. */
bool nested_pool_take_usage(int question, int64_t *cpu_ns);
