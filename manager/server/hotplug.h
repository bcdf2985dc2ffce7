/* The machine of a manager, which is loaded anew when CPUs go offline or come online.
 *
 * After the cores that are online it has those that are offline, which are never granted. So each
 * core that any client knows has a counterpart, and stays its holder's while it is offline. */
#pragma once

#include "os-shim/machine.h"

struct hotplug {
    struct machine *machine;
    const char *tiling;
    hwloc_cpuset_t online; /* as of just before the machine was loaded */
    int events;            /* a socket for the kernel's events, or -1: a container may get none */
};

/* As machine_load(). Call hotplug_finish() whether or not it succeeds. */
claim_status hotplug_init(struct hotplug *hotplug, const char *topology, const char *tiling);
void hotplug_finish(struct hotplug *hotplug);

/* Reads all that has come on `events`. True if some of it was about a CPU. */
bool hotplug_take_events(const struct hotplug *hotplug);

/* Whether other CPUs are online than the machine's. */
bool hotplug_is_outdated(const struct hotplug *hotplug);

/* Waits a moment for the end of a run of changes. On success the old machine is freed. */
claim_status hotplug_reload(struct hotplug *hotplug);
