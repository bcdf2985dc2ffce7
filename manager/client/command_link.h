/* A shared claim, as `claims run` holds it for its command: reports go up, and orders come down.
 * The connection is the claim. For one thread; only command_link_open() ever waits.
 *
 * CPUs are those of machine_of_process(). Without a manager (a dead one, or the private one) the
 * orders are to leave the command alone, and the link looks for a successor by itself. */
#pragma once

#include "os-shim/machine.h"

struct command_link;

/* What the command's process tree does. It leaves out the processes that speak to the manager
 * themselves: those that hold claims, and a nested `claims run` with all below it. */
struct command_use {
    unsigned team_threads;  /* runnable or paused; 0 unless there are several */
    unsigned other_threads; /* runnable, and not among those */
    /* The masks of each of the two groups, united. NULL stands for the starting mask. */
    hwloc_const_cpuset_t team_cpus, other_cpus;
    int64_t cpu_time_ns; /* so far */
    uint64_t job;        /* commands of one user with the same job share a turn; 0 for none */
    bool no_pause;       /* the team is counted, but takes no turns */
    bool hosts_claims;   /* a process was left out: the team then holds up none of its user's */
};

struct command_orders {
    bool sample; /* report at once, and then after every sample */
    bool pause;  /* the team. Lapses within a second unless the manager repeats it */
    /* Never NULL. Threads outside the team keep off `held`, and the team off `closed`, which is a
     * part of it. A thread that would be left no CPU stays as it is. */
    hwloc_const_cpuset_t held, closed;
};

/* Sets `mask` to the CPUs to start on: this process's own, less the cores of plain claims and
 * reservations, and no more than `bound` allows unless that is NULL. If too few are left it waits
 * in line as an invade does, which may leave a thread behind that takes no signals. `name` is for
 * `claims status`. Descriptors are closed on exec. */
claim_status command_link_open(const char *name, const claim_constraint *bound, hwloc_cpuset_t mask,
                               struct command_link **out);

/* NULL is allowed. */
void command_link_close(struct command_link *link);

/* For poll(): ask anew each time. The descriptor is -1 between managers. The deadline is on
 * clock_now_ns(), and may be INT64_MAX. */
int command_link_descriptor(const struct command_link *link);
int64_t command_link_deadline(const struct command_link *link);

/* Call it when the descriptor is readable or the deadline has come; more often does no harm. True
 * if the orders have changed. */
bool command_link_serve(struct command_link *link);

/* The same object for the link's life. Only command_link_serve() changes it. */
const struct command_orders *command_link_orders(const struct command_link *link);

/* Cheap: it sends only what has changed. A stopped command reports no threads before it stops. */
void command_link_report(struct command_link *link, const struct command_use *use);
