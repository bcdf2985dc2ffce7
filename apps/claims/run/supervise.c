#include "apps/claims/run/supervise.h"

#include "apps/claims/run/monitor.h"
#include "apps/claims/run/witness.h"
#include "os-shim/sleep.h"

#include <poll.h>
#include <sys/param.h>

static void await_event(const struct child *child, int descriptor, int64_t deadline_ns)
{
    enum { NS_PER_SECOND = 1000000000 };
    struct pollfd sources[] = {{child->signals, POLLIN, 0}, {descriptor, POLLIN, 0}};
    const int64_t left = MAX(deadline_ns - clock_now_ns(), 0);
    const struct timespec time = {left / NS_PER_SECOND, left % NS_PER_SECOND};
    ppoll(sources, 2, deadline_ns != INT64_MAX ? &time : NULL, NULL);
}

static void supervise_shared(struct child *child, struct tree *tree, const struct terms *terms)
{
    struct monitor monitor;
    monitor_init(&monitor, terms->machine, terms->link, tree, terms->no_pause);
    for (;;) {
        if (child_pass_signals(child))
            monitor_skip_pause(&monitor);
        for (siginfo_t event; child_next_event(child, &event);)
            pause_take_event(&monitor.pause, tree, &event);
        if (child->has_ended)
            break;
        if (child->stop_signal == 0) {
            const int64_t deadline = monitor_serve(&monitor);
            await_event(child, command_link_descriptor(terms->link), deadline);
            continue;
        }
        monitor_suspend(&monitor);
        if (monitor.pause.count == 0)
            child_follow_stop(child);
        else
            await_event(child, -1, INT64_MAX);
    }
    monitor_finish(&monitor);
}

static void supervise_reservation(struct child *child)
{
    for (;;) {
        child_pass_signals(child);
        for (siginfo_t event; child_next_event(child, &event);)
            pause_take_event(&(struct pause){0}, NULL, &event);
        if (child->has_ended)
            break;
        if (child->stop_signal != 0)
            child_follow_stop(child);
        else
            await_event(child, -1, INT64_MAX);
    }
}

void supervise(struct child *child, const struct terms *terms)
{
    struct tree tree;
    tree_init(&tree, witness_pid(child->witness));
    if (terms->link != NULL)
        supervise_shared(child, &tree, terms);
    else
        supervise_reservation(child);
    tree_finish(&tree);
}
