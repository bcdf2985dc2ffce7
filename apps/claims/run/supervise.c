#include "apps/claims/run/supervise.h"

#include "apps/claims/run/monitor.h"
#include "apps/claims/run/time_limit.h"
#include "apps/claims/run/witness.h"
#include "manager/client/usage.h"
#include "os-shim/sleep.h"

#include <poll.h>
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

/* What a thread of the library shares with the main one, which has the lock except while it waits.
 */
static struct {
    pthread_mutex_t lock;
    struct tree tree;
    bool has_command, is_revoked;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t report_cpu_time(void *context)
{
    (void)context;
    pthread_mutex_lock(&shared.lock);
    if (shared.has_command)
        tree_sample(&shared.tree);
    const int64_t time = shared.tree.cpu_time_ns;
    pthread_mutex_unlock(&shared.lock);
    return time;
}

static void note_revocation(void *context)
{
    (void)context;
    pthread_mutex_lock(&shared.lock);
    shared.is_revoked = true;
    pthread_mutex_unlock(&shared.lock);
    kill(getpid(), SIGCHLD); /* wakes the main thread, and is not passed on */
}

void supervise_prepare(void)
{
    usage_set_reporter((struct usage_reporter){report_cpu_time, note_revocation, NULL});
}

static void await_event(const struct child *child, int descriptor, int64_t deadline_ns)
{
    enum { NS_PER_SECOND = 1000000000 };
    struct pollfd sources[] = {{child->signals, POLLIN, 0}, {descriptor, POLLIN, 0}};
    const int64_t left = MAX(deadline_ns - clock_now_ns(), 0);
    const struct timespec time = {left / NS_PER_SECOND, left % NS_PER_SECOND};
    pthread_mutex_unlock(&shared.lock);
    ppoll(sources, 2, deadline_ns != INT64_MAX ? &time : NULL, NULL);
    pthread_mutex_lock(&shared.lock);
}

static void serve_until_end(struct child *child, struct monitor *monitor, struct time_limit *limit)
{
    struct command_link *link = monitor->link;
    for (;;) {
        if (child_pass_signals(child))
            monitor_skip_pause(monitor);
        for (siginfo_t event; child_next_event(child, &event);)
            pause_take_event(&monitor->pause, &shared.tree, &event);
        if (child->has_ended)
            return;
        if (time_limit_serve(limit, shared.is_revoked, child, &shared.tree)) {
            monitor_skip_pause(monitor);
        } else if (child->stop_signal == 0) {
            const int64_t due = link != NULL ? monitor_serve(monitor) : INT64_MAX;
            await_event(child, link != NULL ? command_link_descriptor(link) : -1,
                        MIN(due, limit->deadline_ns));
        } else {
            if (link != NULL)
                monitor_suspend(monitor);
            if (monitor->pause.count == 0)
                child_follow_stop(child);
            else
                await_event(child, -1, limit->deadline_ns);
        }
    }
}

bool supervise(struct child *child, const struct terms *terms)
{
    pthread_mutex_lock(&shared.lock);
    tree_init(&shared.tree, witness_pid(child->witness));
    shared.has_command = true;
    struct monitor monitor;
    monitor_init(&monitor, terms->machine, terms->link, &shared.tree, terms->no_pause);
    const int64_t now = clock_now_ns();
    struct time_limit limit = {.deadline_ns = now + MIN(terms->time_ns, INT64_MAX - now)};

    serve_until_end(child, &monitor, &limit);

    monitor_finish(&monitor);
    shared.has_command = false;
    tree_finish(&shared.tree);
    pthread_mutex_unlock(&shared.lock);
    return !limit.has_expired;
}
