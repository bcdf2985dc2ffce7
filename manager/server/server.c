/* The event loop: arrivals, deaths, signals and the clock. */
#include "manager/server/server.h"

#include "base/error.h"
#include "manager/ledger/holders.h"
#include "manager/ledger/manager.h"
#include "manager/ledger/record.h"
#include "manager/server/connection.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_CATCH_UPS = 4 };

struct watch {
    struct server *server;
    struct holder *holder;
    struct event *died;
};

static struct timeval after(int64_t ns)
{
    const int64_t us = ns > 0 ? (ns + 999) / 1000 : 0;
    return (struct timeval){us / 1000000, us % 1000000};
}

static void on_arrival(evutil_socket_t listening, short events, void *argument)
{
    (void)events;
    struct server *server = argument;
    /* The newcomer may know more cores. It waits in the socket's queue for the successor. */
    server->outdated |= hotplug_is_outdated(server->options->hotplug);
    if (server->outdated)
        return;
    const int socket = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket >= 0) {
        connection_add(server, socket);
    } else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
        /* Out of descriptors or memory. The socket stays readable, so stop polling it for a while.
         */
        server->options->log("cannot accept a connection: %s", strerror(errno));
        event_del(server->arrival);
        event_add(server->resume_arrivals, &(struct timeval){.tv_usec = 200000});
    }
}

static void on_resume_arrivals(evutil_socket_t socket, short events, void *argument)
{
    (void)socket, (void)events;
    event_add(((struct server *)argument)->arrival, NULL);
}

static void on_death(evutil_socket_t pidfd, short events, void *argument)
{
    (void)pidfd, (void)events;
    const struct watch watch = *(struct watch *)argument;
    struct peer *peer = watch.holder->peer;
    watch.server->manager.now = clock_now_ns();
    manager_forget(&watch.server->manager, watch.holder);
    if (peer != NULL)
        connection_close((struct connection *)peer);
}

static void unwatch(void *argument)
{
    struct watch *watch = argument;
    const int pidfd = event_get_fd(watch->died);
    event_free(watch->died);
    close(pidfd);
    free(watch);
}

static void *watch_holder(struct manager *manager, struct holder *holder)
{
    struct server *server = (struct server *)manager;
    const int pidfd = linux_pidfd_open(holder->id.pid);
    if (pidfd < 0)
        return NULL;
    struct watch *watch = malloc(sizeof *watch);
    struct event *died = event_new(server->base, pidfd, EV_READ, on_death, watch);
    if (watch != NULL && died != NULL && event_add(died, NULL) == 0) {
        *watch = (struct watch){server, holder, died};
        return watch;
    }
    free_event(died);
    free(watch);
    close(pidfd);
    return NULL;
}

static void on_timer(evutil_socket_t socket, short events, void *argument)
{
    (void)socket, (void)events;
    ((struct server *)argument)->timer_due = NEVER;
}

static void on_cpus_changed(evutil_socket_t socket, short events, void *argument)
{
    (void)socket, (void)events;
    struct server *server = argument;
    server->outdated |= hotplug_take_events(server->options->hotplug);
}

static void on_signal(evutil_socket_t signal, short events, void *argument)
{
    (void)events;
    struct server *server = argument;
    server->options->log("stopping on signal %d", signal);
    server->stopping = true;
}

/* The timer is only ever moved forward. It may fire once for nothing, which costs less than
 * setting it for each request. */
static void set_timer(struct server *server)
{
    const struct manager *manager = &server->manager;
    int64_t due = manager->deadline;
    if (!LIST_EMPTY(&server->connections) || manager->ledger.holder_count > 0) {
        server->unused_since = NEVER;
    } else if (server->linger_ns != NEVER) {
        server->unused_since = server->unused_since == NEVER ? manager->now : server->unused_since;
        due = server->unused_since + server->linger_ns;
        server->stopping |= manager->now >= due;
    }
    if (due < server->timer_due) {
        const struct timeval delay = after(due - manager->now);
        event_add(server->timer, &delay);
        server->timer_due = due;
    }
}

static claim_status serve(struct server *server)
{
    struct manager *manager = &server->manager;
    for (set_timer(server); !server->stopping && !server->outdated; set_timer(server)) {
        if (event_base_loop(server->base, EVLOOP_ONCE) < 0)
            return FAIL(CLAIM_SYSTEM, "the event loop failed: %s", strerror(errno));
        /* A request may have been read after the poll that would have shown an earlier release. */
        for (int round = 0;
             server->asked && manager->ledger.holder_count > 1 && round < MOST_CATCH_UPS; round++) {
            server->asked = false;
            event_base_loop(server->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        }
        server->asked = false;
        manager->now = clock_now_ns();
        manager_decide(manager);
        while (server->any_overflowed) {
            connections_dismiss_overflowed(server);
            manager_decide(manager);
        }
    }
    return CLAIM_OK;
}

static void on_owner_death(evutil_socket_t pidfd, short events, void *argument)
{
    (void)pidfd, (void)events;
    ((struct server *)argument)->linger_ns = 0;
}

/* When the owner ends, the outer manager asks the socket who listens, and keeps the cores for that
 * process. Listening again makes it this one, and not the one that it has detached from. */
static claim_status watch_owner(struct server *server)
{
    const struct process_id owner = server->options->nested_pool.owner;
    (void)listen(server->listener->socket, SOMAXCONN);
    const int pidfd = linux_pidfd_open(owner.pid);
    if (pidfd >= 0)
        server->owner_died = event_new(server->base, pidfd, EV_READ, on_owner_death, server);
    if (server->owner_died == NULL || event_add(server->owner_died, NULL) != 0 ||
        process_has_ended(owner))
        return FAIL(CLAIM_SYSTEM, "the process whose cores were to be shared out has ended");
    return CLAIM_OK;
}

static claim_status add_events(struct server *server)
{
    struct event_base *base = server->base = event_base_new();
    if (base == NULL)
        return FAIL(CLAIM_SYSTEM, "an event loop cannot be made: %s", strerror(errno));
    server->arrival =
        event_new(base, server->listener->socket, EV_READ | EV_PERSIST, on_arrival, server);
    server->resume_arrivals = evtimer_new(base, on_resume_arrivals, server);
    server->timer = evtimer_new(base, on_timer, server);
    server->signals[0] = evsignal_new(base, SIGTERM, on_signal, server);
    server->signals[1] = evsignal_new(base, SIGINT, on_signal, server);
    if (!server->arrival || !server->resume_arrivals || !server->timer || !server->signals[0] ||
        !server->signals[1] || event_add(server->arrival, NULL) != 0 ||
        event_add(server->signals[0], NULL) != 0 || event_add(server->signals[1], NULL) != 0)
        return FAIL_NO_MEMORY("the manager's events");
    const int cpu_events = server->options->hotplug->events;
    if (cpu_events >= 0)
        server->cpus_changed =
            event_new(base, cpu_events, EV_READ | EV_PERSIST, on_cpus_changed, server);
    if (server->cpus_changed != NULL)
        event_add(server->cpus_changed, NULL);
    return CLAIM_OK;
}

/* A nested pool keeps a core whose other siblings were offline when it began. */
static bool is_reserved(const struct server_options *options, hwloc_const_cpuset_t cpus)
{
    return options->nested_pool.depth > 0 ? hwloc_bitmap_isincluded(cpus, options->reserved)
                                          : hwloc_bitmap_intersects(cpus, options->reserved);
}

static claim_status set_pool(struct ledger *ledger, const struct server_options *options)
{
    const struct machine *machine = ledger->machine;
    ledger->user_cap = options->user_cap;
    bool any = false;
    for (unsigned core = 0; core < machine->core_count; core++) {
        const bool reserved = is_reserved(options, machine->cores[core].cpus);
        if (reserved || core >= machine->core_count - machine->offline_count)
            set_add(ledger->reserved, core);
        any |= !reserved;
    }
    return any ? CLAIM_OK : FAIL(CLAIM_INVALID, "every core is reserved");
}

/* Recovers from the record, and serves until the machine changes or the server stops. */
static claim_status manage(struct server *server)
{
    const struct server_options *options = server->options;
    const struct machine *machine = options->hotplug->machine;
    struct manager *manager = &server->manager;
    claim_status status = manager_init(manager, machine, &server->host, clock_now_ns());
    manager->time_cap_ns = options->time_cap_ns;
    manager->depth = options->nested_pool.depth;
    if (status == CLAIM_OK)
        status = set_pool(&manager->ledger, options);
    if (status == CLAIM_OK && server_need_record(server) != CLAIM_OK) {
        options->log("%s", claim_error());
        status = manager->record == NULL ? CLAIM_OK : CLAIM_NO_MEMORY;
    }
    if (status == CLAIM_OK) {
        options->log("managing %u cores at %s",
                     machine->core_count -
                         set_size(manager->ledger.reserved, manager->ledger.words),
                     server->listener->address.text);
        status = serve(server);
    }
    if (status == CLAIM_OK)
        status = ledger_check(&manager->ledger);
    connections_close_all(server);
    manager_finish(manager);
    record_close(manager->record);
    return status;
}

static void free_events(struct server *server)
{
    struct event *events[] = {server->arrival,     server->resume_arrivals, server->timer,
                              server->signals[0],  server->signals[1],      server->owner_died,
                              server->cpus_changed};
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        free_event(events[i]);
    if (server->base != NULL)
        event_base_free(server->base);
}

claim_status server_run(const struct listener *listener, const struct server_options *options)
{
    struct server server = {
        .host = {watch_holder, unwatch, connection_shut, options->log},
        .listener = listener,
        .options = options,
        .timer_due = NEVER,
        .unused_since = NEVER,
        .linger_ns = options->linger_ns,
    };
    struct rlimit descriptors = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    server.descriptor_limit = descriptors.rlim_cur;
    claim_status status = add_events(&server);
    if (status == CLAIM_OK && options->nested_pool.depth > 0)
        status = watch_owner(&server);
    while (status == CLAIM_OK && (status = manage(&server)) == CLAIM_OK && !server.stopping) {
        options->log("CPUs have gone offline or come online");
        server.outdated = false;
        server.unused_since = NEVER;
        status = hotplug_reload(options->hotplug);
    }
    free_events(&server);
    return status;
}
