#include "os-shim/manager/server.h"

#include "base/error.h"
#include "os-shim/manager/escort.h"
#include "os-shim/manager/manager.h"
#include "os-shim/manager/record.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READ_BYTES = 512, MOST_CATCH_UPS = 4 };

struct connection {
    struct peer peer;
    LIST_ENTRY(connection) link;
    struct server *server;
    int socket;
    struct event *readable, *writable, *slow;
    struct wire_buffer inbox, backlog;
    bool timed; /* `slow` is running */
    bool clogged;
};

struct watch {
    struct server *server;
    struct holder *holder;
    struct event *died;
};

struct server {
    struct manager manager;
    struct manager_host host;
    const struct listener *listener;
    const struct server_options *options;
    struct event_base *base;
    struct event *arrival, *resume_arrivals, *timer, *signals[2], *owner_died;
    LIST_HEAD(, connection) connections;
    struct escort escort;
    int64_t escort_due, timer_due, unused_since, linger_ns;
    bool asked, any_clogged, stopping;
};

static struct timeval after(int64_t ns)
{
    const int64_t us = ns > 0 ? (ns + 999) / 1000 : 0;
    return (struct timeval){us / 1000000, us % 1000000};
}

static void free_event(struct event *event)
{
    if (event != NULL)
        event_free(event);
}

static void close_connection(struct connection *connection)
{
    LIST_REMOVE(connection, link);
    free_event(connection->readable);
    free_event(connection->writable);
    free_event(connection->slow);
    close(connection->socket);
    if (connection->peer.board_descriptor >= 0)
        close(connection->peer.board_descriptor);
    wire_release(&connection->inbox);
    wire_release(&connection->backlog);
    free(connection);
}

static void dismiss(struct connection *connection, claim_status status)
{
    manager_dismiss(&connection->server->manager, &connection->peer, status);
    close_connection(connection);
}

/* Returns how much was sent. What a peer that has gone cannot take counts too: its end is read. */
static size_t send_some(const struct connection *connection, const struct wire_buffer *messages)
{
    const ssize_t count =
        send(connection->socket, wire_bytes(messages), wire_size(messages), MSG_NOSIGNAL);
    if (count >= 0)
        return (size_t)count;
    return errno == EPIPE || errno == ECONNRESET ? wire_size(messages) : 0;
}

static void on_writable(evutil_socket_t socket, short events, void *argument)
{
    (void)socket, (void)events;
    struct connection *connection = argument;
    wire_consume(&connection->backlog, send_some(connection, &connection->backlog));
    if (wire_size(&connection->backlog) > 0)
        event_add(connection->writable, NULL);
    else
        wire_release(&connection->backlog);
}

static void send_to_peer(struct peer *peer, const struct wire_buffer *messages)
{
    struct connection *connection = (struct connection *)peer;
    struct wire_buffer *backlog = &connection->backlog;
    connection->clogged |= messages->failed || wire_size(backlog) > LIMIT_BACKLOG_BYTES;
    if (!connection->clogged) {
        const size_t sent = wire_size(backlog) == 0 ? send_some(connection, messages) : 0;
        if (sent == wire_size(messages))
            return;
        wire_put(backlog, wire_bytes(messages) + sent, wire_size(messages) - sent);
        connection->clogged = backlog->failed || event_add(connection->writable, NULL) != 0;
    }
    connection->server->any_clogged |= connection->clogged;
}

static claim_status too_slow_to_read(void)
{
    return FAIL(CLAIM_SYSTEM, "it has left more than %d bytes unread", LIMIT_BACKLOG_BYTES);
}

static void dismiss_clogged(struct server *server)
{
    server->any_clogged = false;
    for (struct connection *item = LIST_FIRST(&server->connections), *next; item; item = next) {
        next = LIST_NEXT(item, link);
        if (item->clogged)
            dismiss(item, too_slow_to_read());
    }
}

/* Keeps the first descriptor that comes. The kernel closes those that there is no room for. */
static ssize_t receive_greeting(struct connection *connection, struct iovec room)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    const ssize_t count = recvmsg(connection->socket, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = count > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights != NULL && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len > CMSG_LEN(0))
        memcpy(&connection->peer.board_descriptor, CMSG_DATA(rights), sizeof(int));
    return count;
}

/* Reads all that has come, up to a bound that lets the others have their turn. False at the end. */
static bool receive(struct connection *connection)
{
    struct wire_buffer *inbox = &connection->inbox;
    while (wire_size(inbox) <= LIMIT_MESSAGE_BYTES && wire_reserve(inbox, READ_BYTES)) {
        const struct iovec room = {inbox->data + inbox->end, inbox->capacity - inbox->end};
        const ssize_t count =
            connection->peer.role == PEER_NEW && connection->peer.board_descriptor < 0
                ? receive_greeting(connection, room)
                : recv(connection->socket, room.iov_base, room.iov_len, 0);
        if (count <= 0)
            return count < 0 && (errno == EAGAIN || errno == EINTR);
        inbox->end += (size_t)count;
        if ((size_t)count < room.iov_len)
            break;
    }
    return true;
}

static claim_status handle_messages(struct connection *connection, bool *any)
{
    struct server *server = connection->server;
    struct wire_reader message;
    enum wire_arrival arrival;
    while ((arrival = wire_take(&connection->inbox, LIMIT_MESSAGE_BYTES, &message)) ==
           WIRE_COMPLETE) {
        *any = true;
        server->asked |= message.type == WIRE_OPEN || message.type == WIRE_REQUEST;
        const claim_status status =
            connection->clogged ? too_slow_to_read()
                                : manager_receive(&server->manager, &connection->peer, &message);
        if (status != CLAIM_OK)
            return status;
    }
    if (arrival == WIRE_FOREIGN)
        return FAIL(CLAIM_INVALID,
                    "this manager speaks version %d of the protocol, and the client "
                    "does not",
                    WIRE_VERSION);
    if (arrival == WIRE_OVERSIZED)
        return FAIL(CLAIM_INVALID, "a message may have at most %d bytes", LIMIT_MESSAGE_BYTES);
    return connection->inbox.failed ? FAIL_NO_MEMORY("a message") : CLAIM_OK;
}

/* The clock runs from the start of a greeting, or of a message that is still incomplete. */
static void time_peer(struct connection *connection, bool progress)
{
    const enum peer_role role = connection->peer.role;
    const bool greeting = role == PEER_NEW || role == PEER_RESUMING;
    const bool timed = greeting || wire_size(&connection->inbox) > 0;
    if (timed && (!connection->timed || (progress && !greeting)))
        event_add(connection->slow, &(struct timeval){.tv_sec = LIMIT_SLOW_SECONDS});
    else if (!timed && connection->timed)
        event_del(connection->slow);
    connection->timed = timed;
}

static void on_readable(evutil_socket_t socket, short events, void *argument)
{
    (void)socket, (void)events;
    struct connection *connection = argument;
    struct peer *peer = &connection->peer;
    const bool open = receive(connection);
    connection->server->manager.now = clock_now_ns();
    bool progress = false;
    const claim_status status = handle_messages(connection, &progress);
    if (status != CLAIM_OK) {
        dismiss(connection, status);
    } else if (!open) {
        manager_hang_up(&connection->server->manager, peer);
        close_connection(connection);
    } else {
        if (peer->role != PEER_NEW && peer->board_descriptor >= 0) {
            close(peer->board_descriptor);
            peer->board_descriptor = -1;
        }
        if (wire_size(&connection->inbox) == 0)
            wire_reset(&connection->inbox);
        time_peer(connection, progress);
    }
}

static void on_slow(evutil_socket_t socket, short events, void *argument)
{
    (void)socket, (void)events;
    struct connection *connection = argument;
    connection->server->manager.now = clock_now_ns();
    dismiss(connection, FAIL(CLAIM_SYSTEM, "a greeting or message was not finished within %d s",
                             LIMIT_SLOW_SECONDS));
}

static claim_status check_newcomer(const struct server *server, const struct connection *newcomer)
{
    const uid_t uid = newcomer->peer.uid;
    if (server->listener->address.text[0] == '@' && uid != geteuid())
        return FAIL(CLAIM_SYSTEM, "this manager serves only user %u", geteuid());
    unsigned count = 0;
    const struct connection *connection;
    LIST_FOREACH (connection, &server->connections, link)
        count += connection->peer.uid == uid;
    if (count > LIMIT_CONNECTIONS)
        return FAIL(CLAIM_NOT_ENOUGH_RESOURCES, "a user may have at most %d connections",
                    LIMIT_CONNECTIONS);
    if (newcomer->readable == NULL || newcomer->writable == NULL || newcomer->slow == NULL ||
        event_add(newcomer->readable, NULL) != 0)
        return FAIL_NO_MEMORY("a connection");
    return CLAIM_OK;
}

static void add_connection(struct server *server, int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    struct connection *connection = NULL;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (connection = malloc(sizeof *connection)) == NULL) {
        close(socket);
        return;
    }
    *connection = (struct connection){
        .peer = {.pid = peer.pid, .uid = peer.uid, .board_descriptor = -1, .send = send_to_peer},
        .server = server,
        .socket = socket,
        .readable = event_new(server->base, socket, EV_READ | EV_PERSIST, on_readable, connection),
        .writable = event_new(server->base, socket, EV_WRITE, on_writable, connection),
        .slow = evtimer_new(server->base, on_slow, connection),
    };
    LIST_INSERT_HEAD(&server->connections, connection, link);
    const claim_status status = check_newcomer(server, connection);
    if (status == CLAIM_OK) {
        time_peer(connection, false);
    } else {
        connection->clogged = connection->writable == NULL;
        dismiss(connection, status);
    }
}

static void on_arrival(evutil_socket_t listening, short events, void *argument)
{
    (void)events;
    struct server *server = argument;
    const int socket = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket >= 0) {
        add_connection(server, socket);
    } else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
        /* Out of descriptors or memory. The socket stays readable, so look away for a while. */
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
    struct connection *connection = (struct connection *)watch.holder->peer;
    watch.server->manager.now = clock_now_ns();
    manager_forget(&watch.server->manager, watch.holder);
    if (connection != NULL)
        close_connection(connection);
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
    const int pidfd = (int)syscall(SYS_pidfd_open, holder->id.pid, 0);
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

static void on_signal(evutil_socket_t signal, short events, void *argument)
{
    (void)events;
    struct server *server = argument;
    server->options->log("stopping on signal %d", signal);
    server->stopping = true;
}

/* The timer is only ever moved forward. It may ring once for nothing, which costs less than
 * setting it for each request. */
static void set_timer(struct server *server)
{
    const struct manager *manager = &server->manager;
    int64_t due = manager->deadline < server->escort_due ? manager->deadline : server->escort_due;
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
    for (set_timer(server); !server->stopping; set_timer(server)) {
        if (event_base_loop(server->base, EVLOOP_ONCE) < 0)
            return FAIL(CLAIM_SYSTEM, "the event loop failed: %s", strerror(errno));
        const bool asked = server->asked;
        /* A request may have been read after the poll that would have shown an earlier release. */
        for (int round = 0;
             server->asked && manager->ledger.holder_count > 1 && round < MOST_CATCH_UPS; round++) {
            server->asked = false;
            event_base_loop(server->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        }
        server->asked = false;
        manager->now = clock_now_ns();
        manager_decide(manager);
        while (server->any_clogged) {
            dismiss_clogged(server);
            manager_decide(manager);
        }
        server->escort_due = escort_update(&server->escort, manager, asked);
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
    const struct process_id owner = server->options->enclosure.owner;
    server->manager.depth = server->options->enclosure.depth;
    (void)listen(server->listener->socket, SOMAXCONN);
    const int pidfd = (int)syscall(SYS_pidfd_open, owner.pid, 0);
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
    return CLAIM_OK;
}

static claim_status set_pool(struct ledger *ledger, const struct server_options *options)
{
    const struct machine *machine = options->machine;
    ledger->user_cap = options->user_cap;
    for (unsigned core = 0; core < machine->core_count; core++)
        if (hwloc_bitmap_intersects(machine->cores[core].cpus, options->reserved))
            set_add(ledger->reserved, core);
    if (set_size(ledger->reserved, ledger->words) == machine->core_count)
        return FAIL(CLAIM_INVALID, "every core is reserved");
    return CLAIM_OK;
}

static void finish(struct server *server)
{
    for (struct connection *item = LIST_FIRST(&server->connections), *next; item; item = next) {
        next = LIST_NEXT(item, link);
        close_connection(item);
    }
    manager_finish(&server->manager);
    struct event *events[] = {server->arrival,    server->resume_arrivals, server->timer,
                              server->signals[0], server->signals[1],      server->owner_died};
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        free_event(events[i]);
    if (server->base != NULL)
        event_base_free(server->base);
}

claim_status server_run(const struct listener *listener, const struct server_options *options)
{
    struct server server = {
        .host = {watch_holder, unwatch, options->log},
        .listener = listener,
        .options = options,
        .escort_due = NEVER,
        .timer_due = NEVER,
        .unused_since = NEVER,
        .linger_ns = options->linger_ns,
    };
    struct manager *manager = &server.manager;
    struct record *record = NULL;
    claim_status status = manager_init(manager, options->machine, &server.host, clock_now_ns());
    if (status == CLAIM_OK)
        status = set_pool(&manager->ledger, options);
    if (status == CLAIM_OK)
        status = add_events(&server);
    if (status == CLAIM_OK && options->enclosure.depth > 0)
        status = watch_owner(&server);
    if (status == CLAIM_OK && record_open(listener_key(listener), options->machine, &record))
        options->log("%s; a successor will know only of the clients that find it", claim_error());
    if (record != NULL)
        status = manager_recover(manager, record);
    if (status == CLAIM_OK) {
        options->log("managing %u cores at %s",
                     options->machine->core_count -
                         set_size(manager->ledger.reserved, manager->ledger.words),
                     listener->address.text);
        status = serve(&server);
    }
    if (status == CLAIM_OK)
        status = ledger_check(&manager->ledger);
    finish(&server);
    record_close(record);
    return status;
}
