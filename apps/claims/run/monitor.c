#include "apps/claims/run/monitor.h"

#include "apps/claims/run/team.h"
#include "manager/protocol/profile.h"
#include "manager/protocol/shared_page.h"
#include "os-shim/sleep.h"
#include "os-shim/tree/cut_call.h"
#include "os-shim/tree/traits.h"

#include <sys/param.h>
#include <time.h>
#include <unistd.h>

/* Samples come fast after a change, so that a job of 0.1 s is seen in time, and then slow down: to
 * half a turn while any thread is active, and further while none is. */
#define SHORTEST_INTERVAL_NS INT64_C(5000000)
#define BUSY_INTERVAL_NS INT64_C(25000000)
#define IDLE_INTERVAL_NS INT64_C(100000000)

/* After a sample, rest for this many times the CPU time that it took. That keeps sampling under 2%
 * of a core. */
enum { REST_FACTOR = 80 };

void monitor_init(struct monitor *monitor, const struct machine *machine, struct command_link *link,
                  struct tree *tree, bool no_pause)
{
    *monitor = (struct monitor){
        .link = link,
        .tree = tree,
        .use.job = profile_rank_job(),
        .no_pause = no_pause || !CUT_CALLS_ARE_MENDED || traits_span_hosts(environ),
    };
    if (machine->simulated || (monitor->team_cpus = hwloc_bitmap_alloc()) == NULL)
        return;
    if ((monitor->other_cpus = hwloc_bitmap_alloc()) == NULL) {
        hwloc_bitmap_free(monitor->team_cpus);
        monitor->team_cpus = NULL;
    }
}

static bool may_be_in_team(const struct tree_process *process)
{
    return team_role(process) == ROLE_TEAM;
}

static bool is_in_team(const struct monitor *monitor, const struct tree_process *process)
{
    return monitor->use.team_threads > 0 && may_be_in_team(process);
}

static void count_threads(struct monitor *monitor)
{
    struct command_use *use = &monitor->use;
    const struct team_count count = team_count(monitor->tree, use->job != 0);
    use->team_threads = count.team_threads;
    use->other_threads = count.other_threads;
    use->hosts_claims = count.has_clients;
    use->no_pause = monitor->no_pause || count.spans_hosts;
    use->cpu_time_ns = monitor->tree->cpu_time_ns;
}

static void unite_masks(struct monitor *monitor)
{
    hwloc_bitmap_zero(monitor->team_cpus);
    hwloc_bitmap_zero(monitor->other_cpus);
    TREE_FOREACH_THREAD (thread, monitor->tree)
        if (thread->active && team_role(thread->process) != ROLE_LEFT_OUT)
            masks_add_own(thread, is_in_team(monitor, thread->process) ? monitor->team_cpus
                                                                       : monitor->other_cpus);
    monitor->use.team_cpus = hwloc_bitmap_iszero(monitor->team_cpus) ? NULL : monitor->team_cpus;
    monitor->use.other_cpus = hwloc_bitmap_iszero(monitor->other_cpus) ? NULL : monitor->other_cpus;
}

/* The mask of a sleeping thread is read only when the thread is new, or the orders change. */
static void move_threads(struct monitor *monitor, const struct command_orders *orders, bool all)
{
    const bool none_held = hwloc_bitmap_iszero(orders->held);
    if (none_held && monitor->masks.count == 0)
        return;
    struct tree_process *process;
    TAILQ_FOREACH (process, &monitor->tree->processes, link) {
        if (team_role(process) == ROLE_LEFT_OUT)
            continue;
        hwloc_const_cpuset_t avoided = is_in_team(monitor, process) ? orders->closed : orders->held;
        struct tree_thread *thread;
        TAILQ_FOREACH (thread, &process->threads, link)
            if (all || none_held || thread->active || !thread->mask_seen)
                masks_keep_off(&monitor->masks, thread, avoided);
    }
    if (none_held)
        masks_clear(&monitor->masks);
}

static int64_t own_cpu_time_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

static void sample(struct monitor *monitor, const struct command_orders *orders)
{
    const int64_t cpu_time = own_cpu_time_ns();
    const struct command_use before = monitor->use;
    const bool is_first = monitor->tree->sampled_ns == 0;
    tree_sample(monitor->tree);
    traits_update(monitor->tree, "memfd:" SHARED_PAGE_NAME);
    count_threads(monitor);
    TREE_FOREACH_THREAD (thread, monitor->tree)
        if (thread->runnable && may_be_in_team(thread->process))
            pause_observe(monitor->tree, thread);
    if (monitor->team_cpus != NULL) {
        unite_masks(monitor);
        move_threads(monitor, orders, monitor->has_orders_to_follow);
    }
    command_link_report(monitor->link, &monitor->use);

    const struct command_use *use = &monitor->use;
    const bool is_idle = use->team_threads + use->other_threads == 0;
    monitor->interval_ns = (use->team_threads > 0) != (before.team_threads > 0)
                               ? SHORTEST_INTERVAL_NS
                               : MIN(MAX(monitor->interval_ns * 5 / 4, SHORTEST_INTERVAL_NS),
                                     is_idle ? IDLE_INTERVAL_NS : BUSY_INTERVAL_NS);
    /* The first sample opens the descriptors, so its cost says nothing about later ones. */
    const int64_t rest = is_first ? 0 : REST_FACTOR * (own_cpu_time_ns() - cpu_time);
    monitor->next_sample_ns = monitor->tree->sampled_ns + MAX(monitor->interval_ns, rest);
    monitor->has_orders_to_follow = false;
}

static bool is_to_pause(const struct monitor *monitor, const struct command_orders *orders)
{
    return orders->pause && monitor->use.team_threads > 0 && !monitor->use.no_pause &&
           !monitor->skips_pause;
}

int64_t monitor_serve(struct monitor *monitor)
{
    const bool has_news = command_link_serve(monitor->link);
    const struct command_orders *orders = command_link_orders(monitor->link);
    monitor->skips_pause &= orders->pause;
    if (!is_to_pause(monitor, orders))
        pause_release(&monitor->pause, monitor->tree);

    const bool was_sampling = monitor->is_sampling, has_moved = monitor->masks.count > 0;
    const bool any_held = monitor->team_cpus != NULL && !hwloc_bitmap_iszero(orders->held);
    monitor->is_sampling = orders->sample || orders->pause || any_held || has_moved;
    monitor->has_orders_to_follow |= has_news;
    if (!monitor->is_sampling)
        return command_link_deadline(monitor->link);
    if (!was_sampling) {
        tree_forget_states(monitor->tree);
        monitor->next_sample_ns = monitor->interval_ns = 0;
    }
    const bool is_due = clock_now_ns() >= monitor->next_sample_ns;
    if (is_due)
        sample(monitor, orders);
    if ((is_due || has_news) && is_to_pause(monitor, orders) &&
        !pause_threads(&monitor->pause, monitor->tree, may_be_in_team))
        monitor->interval_ns = 0;
    return MIN(monitor->next_sample_ns, command_link_deadline(monitor->link));
}

void monitor_skip_pause(struct monitor *monitor)
{
    monitor->skips_pause = true;
}

void monitor_suspend(struct monitor *monitor)
{
    pause_release(&monitor->pause, monitor->tree);
    monitor->use.team_threads = monitor->use.other_threads = 0;
    command_link_report(monitor->link, &monitor->use);
    monitor->is_sampling = false;
}

void monitor_finish(struct monitor *monitor)
{
    pause_release(&monitor->pause, monitor->tree);
    if (monitor->masks.count > 0) {
        hwloc_bitmap_zero(monitor->other_cpus);
        tree_sample(monitor->tree);
        move_threads(
            monitor,
            &(struct command_orders){.held = monitor->other_cpus, .closed = monitor->other_cpus},
            true);
    }
    pause_finish(&monitor->pause);
    hwloc_bitmap_free(monitor->team_cpus);
    hwloc_bitmap_free(monitor->other_cpus);
}
