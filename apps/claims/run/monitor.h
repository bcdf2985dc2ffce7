/* A command's part in a shared claim: tell the manager what its threads do, and carry out orders.
 */
#pragma once

#include "manager/client/command_link.h"
#include "os-shim/tree/masks.h"
#include "os-shim/tree/pause.h"

struct monitor {
    struct command_link *link;
    struct tree *tree;
    struct pause pause;
    struct masks masks;
    struct command_use use;
    hwloc_cpuset_t team_cpus, other_cpus; /* both NULL if masks are not to be read or changed */
    bool no_pause;                        /* whatever it runs */
    bool has_orders_to_follow, is_sampling, skips_pause;
    int64_t next_sample_ns, interval_ns;
};

void monitor_init(struct monitor *monitor, const struct machine *machine, struct command_link *link,
                  struct tree *tree, bool no_pause);

/* Do what is due, without waiting. Returns when to call again at the latest. */
int64_t monitor_serve(struct monitor *monitor);

/* Let the team run until its next turn, as it has a signal to take. */
void monitor_skip_pause(struct monitor *monitor);

/* Before this process stops: let all threads go, and report none. */
void monitor_suspend(struct monitor *monitor);

/* Leave the processes that outlive the command as they would be without it. */
void monitor_finish(struct monitor *monitor);
