/* Which CPUs this process may use, and pinning its threads. Cores and CPUs are those of
 * machine_of_process(), which must have succeeded. Thread-safe. */
#pragma once

#include "os-shim/job_mask.h"

#include <claims/types.h>
#include <hwloc.h>
#include <pthread.h>
#include <sys/queue.h>

/* The CPUs that the job was given (before Claims or OpenMP pinned anything) and that its cpuset
 * still allows. Looks at the cpuset anew on each call. */
claim_status affinity_allowed(hwloc_cpuset_t cpus);

/* From now on, treat `cpus` as the mask that the job was given. */
claim_status affinity_adopt(hwloc_const_cpuset_t cpus);

/* Before threads are pinned for a claim: let programs that they start find the job's mask. */
void affinity_publish(void);

/* The cgroup CPU quota in whole cores, at least 1; CLAIM_ALL if there is none. */
unsigned affinity_quota(void);

/* Add to `cpus` those CPUs of `core` that the job may use. */
void affinity_add_core(unsigned core, hwloc_cpuset_t cpus);

/* Whether there are any. */
bool affinity_allows_core(unsigned core);

/* Confine `thread` to `cores`. Simulated cores are folded onto the real ones. On return the thread
 * runs nowhere else, unless it is in a pass. */
claim_status affinity_pin(pthread_t thread, const unsigned *cores, size_t count);

/* Give `thread` all the real CPUs that the job may use. */
void affinity_unpin(pthread_t thread);

/* The kernel undoes a pin when the thread's last CPU goes offline, and before Linux 6.2 whenever
 * its cpuset changes. So whoever keeps threads pinned sets a `mender`, which the manager's client
 * calls with its lock held. */
void affinity_set_mender(void (*mender)(void));
void affinity_mend(void);

/* For menders, which run only on the real machine. The second pins only if the first says no. */
bool affinity_is_pinned(pthread_t thread, const unsigned *cores, size_t count);
void affinity_pin_again(pthread_t thread, unsigned core);

/* On the real machine: give the thread with this id all the job's CPUs, if it has fewer and they
 * lie within `cores`. True if so. */
bool affinity_widen_if_within(pid_t thread_id, const unsigned *cores, size_t count);

/* A pass is the time in which a pinned thread has the job's mask, for a program that it starts to
 * inherit. A pin that it is given meanwhile takes effect at the end. Both calls keep errno, and do
 * nothing to a mask that Claims has not set. */
struct mask_pass {
    pthread_t thread;
    pid_t thread_id;
    long mark;
    bool is_widened;
    union cpu_mask pin;
    LIST_ENTRY(mask_pass) link;
};
void affinity_begin_pass(struct mask_pass *pass);
void affinity_end_pass(struct mask_pass *pass);

/* The calling thread's real mask, kept while it visits a claim. */
claim_status affinity_save(union cpu_mask *saved);
void affinity_restore(const union cpu_mask *saved);
