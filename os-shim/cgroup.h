/* What this process's control groups allow it, in version 1 or 2. */
#pragma once

#include <claims/constraint.h>
#include <hwloc.h>

struct cgroup_mount {
    const char *controller;
    bool unified;          /* version 2 */
    char folder[PATH_MAX]; /* empty if the controller is not mounted */
    char top[PATH_MAX];    /* the group that the folder shows */
};

/* Mounts are looked up once. A process may move between groups, so those are looked up anew.
 * All zeroes stands for no limits. */
struct cgroups {
    const char *root;
    struct cgroup_mount cpu, cpuset;
};

/* `root` goes before every path: "" for the real system. It must outlive `groups`. */
void cgroups_init(struct cgroups *groups, const char *root);

/* The tightest CPU quota of the group and its ancestors, rounded down to whole cores but at least
 * 1; CLAIM_ALL if there is none. */
unsigned cgroups_quota(const struct cgroups *groups);

/* Take out of `cpus` those that are offline or outside the cpuset. */
void cgroups_restrict(const struct cgroups *groups, hwloc_cpuset_t cpus);
