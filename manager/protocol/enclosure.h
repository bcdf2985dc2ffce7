/* The cores of a `claims run` are an enclosure, which its descendants share out through a claimsd
 * of their own, started on demand. They find it in CLAIMS_MANAGER, as
 *
 *     run:PID:START_TIME:MACHINE:CPUS;OUTER
 *
 * where OUTER is what the variable held before. */
#pragma once

#include "manager/protocol/address.h"
#include "manager/protocol/process.h"

#define ENCLOSURE_PREFIX "run:"

struct enclosure {
    struct process_id owner;
    unsigned depth;   /* 1 for the outermost, and 0 for none. One process may own several. */
    const char *cpus; /* in the environment, up to a ';' */
    struct address address;
};

/* The innermost that is on this machine and still holds its cores. Returns CLAIMS_MANAGER from that
 * one on, or what follows them all. */
const char *enclosure_find(const struct machine *machine, struct enclosure *out);

claim_status enclosure_cpus(const struct enclosure *enclosure, hwloc_cpuset_t cpus);

/* Set CLAIMS_MANAGER, so that `cpus` are an enclosure of this process. */
claim_status enclosure_declare(const struct machine *machine, hwloc_const_cpuset_t cpus);

bool enclosure_has_address(const struct address *address);

/* The claimsd that serves an enclosure, or 0 if none runs. Does not wait. */
pid_t enclosure_manager(uid_t user, struct process_id owner, unsigned depth);
