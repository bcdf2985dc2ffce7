#include "manager/server/connection.h"

#include "base/error.h"
#include "manager/ledger/holders.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* A greeting names every core, and later messages need far less room. */
enum { READ_BYTES = 512, KEPT_INBOX_BYTES = 4096 };

/* A client takes a socket and a pidfd. The manager's own are its streams, listener, event loop and
 * record, and those that it opens for a moment: to refuse a newcomer, to map a shared page, to read
 * /proc. */
enum { DESCRIPTORS_PER_CLIENT = 2, OWN_DESCRIPTORS = 20, PASSING_DESCRIPTORS = 6 };

struct connection {
    struct peer peer;
    LIST_ENTRY(connection) link;
    struct server *server;
    int socket;
    struct event *readable, *writable, *slow;
    struct wire_buffer inbox, backlog;
    bool timed; /* `slow` is running */
    bool overflowed;
};

void connection_close(struct connection *connection)
{
    LIST_REMOVE(connection, link);
    connection->server->connection_count--;
    free_event(connection->readable);
    free_event(connection->writable);
    free_event(connection->slow);
    close(connection->socket);
    if (connection->peer.shared_page_descriptor >= 0)
        close(connection->peer.shared_page_descriptor);
    wire_release(&connection->inbox);
    wire_release(&connection->backlog);
    free(connection);
}

void connection_shut(struct peer *peer)
{
    shutdown(((struct connection *)peer)->socket, SHUT_RDWR);
}

static void dismiss(struct connection *connection, claim_status status)
{
    manager_dismiss(&connection->server->manager, &connection->peer, status);
    connection_close(connection);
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
    connection->overflowed |= messages->failed || wire_size(backlog) > LIMIT_BACKLOG_BYTES;
    if (!connection->overflowed) {
        const size_t sent = wire_size(backlog) == 0 ? send_some(connection, messages) : 0;
        if (sent == wire_size(messages))
            return;
        wire_put(backlog, wire_bytes(messages) + sent, wire_size(messages) - sent);
        connection->overflowed = backlog->failed || event_add(connection->writable, NULL) != 0;
    }
    connection->server->any_overflowed |= connection->overflowed;
}

static claim_status too_slow_to_read(void)
{
    return FAIL(CLAIM_SYSTEM, "it has left more than %d bytes unread", LIMIT_BACKLOG_BYTES);
}

void connections_dismiss_overflowed(struct server *server)
{
    server->any_overflowed = false;
    for (struct connection *item = LIST_FIRST(&server->connections), *next; item; item = next) {
        next = LIST_NEXT(item, link);
        if (item->overflowed)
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
        memcpy(&connection->peer.shared_page_descriptor, CMSG_DATA(rights), sizeof(int));
    return count;
}

/* Reads all that has come, up to a bound that lets the others have their turn. False at the end. */
static bool receive(struct connection *connection)
{
    struct wire_buffer *inbox = &connection->inbox;
    while (wire_size(inbox) <= LIMIT_MESSAGE_BYTES && wire_reserve(inbox, READ_BYTES)) {
        const struct iovec room = {inbox->data + inbox->end, inbox->capacity - inbox->end};
        const ssize_t count =
            connection->peer.role == PEER_NEW && connection->peer.shared_page_descriptor < 0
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
        server->outdated |=
            message.type == WIRE_MASK && hotplug_is_outdated(server->options->hotplug);
        claim_status status = connection->overflowed ? too_slow_to_read() : CLAIM_OK;
        if (status == CLAIM_OK && message.type == WIRE_HELLO)
            status = server_need_record(server);
        if (status == CLAIM_OK)
            status = manager_receive(&server->manager, &connection->peer, &message);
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
        event_add(connection->slow, &(struct timeval){.tv_sec = SILENT_SECONDS});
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
        connection_close(connection);
    } else {
        if (peer->role != PEER_NEW && peer->shared_page_descriptor >= 0) {
            close(peer->shared_page_descriptor);
            peer->shared_page_descriptor = -1;
        }
        if (wire_size(&connection->inbox) == 0 && connection->inbox.capacity > KEPT_INBOX_BYTES)
            wire_release(&connection->inbox);
        time_peer(connection, progress);
    }
}

static void on_slow(evutil_socket_t socket, short events, void *argument)
{
    (void)socket, (void)events;
    struct connection *connection = argument;
    connection->server->manager.now = clock_now_ns();
    dismiss(connection, FAIL(CLAIM_SYSTEM, "a greeting or message was not finished within %d s",
                             SILENT_SECONDS));
}

static bool has_too_many(const struct server *server, uid_t uid)
{
    if (server->connection_count <= LIMIT_CONNECTIONS)
        return false;
    unsigned count = 0;
    const struct connection *connection;
    LIST_FOREACH (connection, &server->connections, link)
        count += connection->peer.uid == uid;
    return count > LIMIT_CONNECTIONS;
}

/* Descriptors are numbered from the lowest free one, so a high number shows that all below are in
 * use, though some may be inherited ones that the count does not know of. */
static bool is_out_of_descriptors(const struct server *server, const struct connection *newcomer)
{
    const rlim_t counted =
        (rlim_t)server->connection_count * DESCRIPTORS_PER_CLIENT + server->manager.absent_count;
    return counted + OWN_DESCRIPTORS > server->descriptor_limit ||
           (rlim_t)newcomer->socket + PASSING_DESCRIPTORS > server->descriptor_limit;
}

/* A manager that was started on demand has the hard limit of whoever started it. If this peer's is
 * higher, the manager can exit and leave the peer to start its successor. */
static bool could_start_a_larger_manager(const struct server *server, const struct peer *peer)
{
    struct rlimit limit;
    return server->options->linger_ns != NEVER && peer->uid == geteuid() && peer->pid > 0 &&
           prlimit(peer->pid, RLIMIT_NOFILE, NULL, &limit) == 0 &&
           limit.rlim_max > server->descriptor_limit;
}

static claim_status check_newcomer(const struct server *server, const struct connection *newcomer)
{
    const uid_t uid = newcomer->peer.uid;
    if (server->listener->address.text[0] == '@' && uid != geteuid())
        return FAIL(CLAIM_SYSTEM, "this manager serves only user %u", geteuid());
    if (has_too_many(server, uid))
        return FAIL(CLAIM_NOT_ENOUGH_RESOURCES, "a user may have at most %d connections",
                    LIMIT_CONNECTIONS);
    if (is_out_of_descriptors(server, newcomer))
        return FAIL(CLAIM_NOT_ENOUGH_RESOURCES,
                    "it is out of file descriptors: its limit (ulimit -Hn) of %ju leaves room for "
                    "%u programs",
                    (uintmax_t)server->descriptor_limit, server->connection_count - 1);
    if (newcomer->readable == NULL || newcomer->writable == NULL || newcomer->slow == NULL ||
        event_add(newcomer->readable, NULL) != 0)
        return FAIL_NO_MEMORY("a connection");
    return CLAIM_OK;
}

void connection_add(struct server *server, int socket)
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
        .peer = {.pid = peer.pid,
                 .uid = peer.uid,
                 .shared_page_descriptor = -1,
                 .send = send_to_peer},
        .server = server,
        .socket = socket,
        .readable = event_new(server->base, socket, EV_READ | EV_PERSIST, on_readable, connection),
        .writable = event_new(server->base, socket, EV_WRITE, on_writable, connection),
        .slow = evtimer_new(server->base, on_slow, connection),
    };
    LIST_INSERT_HEAD(&server->connections, connection, link);
    server->connection_count++;
    if (is_out_of_descriptors(server, connection) &&
        could_start_a_larger_manager(server, &connection->peer)) {
        server->options->log("out of file descriptors; pid %d will start a successor", peer.pid);
        server->stopping = true;
        return;
    }
    const claim_status status = check_newcomer(server, connection);
    if (status == CLAIM_OK) {
        time_peer(connection, false);
    } else {
        connection->overflowed = connection->writable == NULL;
        dismiss(connection, status);
    }
}

void connections_close_all(struct server *server)
{
    for (struct connection *item = LIST_FIRST(&server->connections), *next; item; item = next) {
        next = LIST_NEXT(item, link);
        connection_close(item);
    }
}
