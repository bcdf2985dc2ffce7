#include "manager/server/listener.h"

#include "base/error.h"
#include "base/hash.h"
#include "manager/protocol/connect.h"
#include "manager/protocol/own_socket.h"
#include "os-shim/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct lock_path {
    char text[sizeof(struct sockaddr_un) + sizeof ".lock"];
};

static struct lock_path lock_path(const struct listener *listener)
{
    struct lock_path path;
    (void)snprintf(path.text, sizeof path.text, "%s.lock", listener->address.text);
    return path;
}

static claim_status cannot_listen(const struct listener *listener)
{
    if (errno == EADDRINUSE || errno == EWOULDBLOCK)
        return FAIL(CLAIM_BUSY, "%s is in use by another manager or program",
                    listener->address.text);
    return FAIL(CLAIM_SYSTEM, "cannot listen at %s: %s", listener->address.text, strerror(errno));
}

/* With the lock, a socket at which nothing listens is a dead manager's, and can be removed. */
static claim_status clear_path(struct listener *listener)
{
    const char *path = listener->address.text;
    struct stat file;
    if (lstat(path, &file) == 0 && !S_ISSOCK(file.st_mode))
        return FAIL(CLAIM_INVALID, "%s exists and is not a socket; give the path of a new file",
                    path);
    for (file.st_nlink = 0;
         file.st_nlink == 0;) { /* A manager that exits removes the file that it has locked. */
        if (listener->lock >= 0)
            close(listener->lock);
        listener->lock =
            open(lock_path(listener).text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (listener->lock < 0 || flock(listener->lock, LOCK_EX | LOCK_NB) != 0 ||
            fstat(listener->lock, &file) != 0)
            return cannot_listen(listener);
    }
    int connection = -1;
    if (lstat(path, &file) == 0 && S_ISSOCK(file.st_mode) &&
        address_connect(&listener->address, &connection) == CLAIM_OK && connection < 0)
        unlink(path);
    if (connection >= 0)
        close(connection);
    return CLAIM_OK;
}

static claim_status bind_and_listen(struct listener *listener, const struct address *address)
{
    struct sockaddr_un name;
    const socklen_t length = address_to_socket(address, &name);
    listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Every user may connect. The socket's folder decides who can reach it. */
    const mode_t mask = umask(0111);
    const bool listens = listener->socket >= 0 &&
                         bind(listener->socket, (struct sockaddr *)&name, length) == 0 &&
                         listen(listener->socket, SOMAXCONN) == 0;
    umask(mask);
    return listens ? CLAIM_OK : cannot_listen(listener);
}

static claim_status in_use(const struct listener *listener)
{
    errno = EADDRINUSE;
    return cannot_listen(listener);
}

/* Each manager listens first and looks for another afterwards, so no two can both go on. If both
 * give up, their clients try again. */
static claim_status listen_as_only_one(struct listener *listener)
{
    struct address bound = listener->address, other;
    claim_status status = bind_and_listen(listener, &bound);
    if (status == CLAIM_BUSY && own_socket_find(&bound, NULL, &other) == OWN_SOCKET_NONE) {
        if (!own_socket_substitute(&listener->address, &bound))
            return cannot_listen(listener);
        close(listener->socket);
        status = bind_and_listen(listener, &bound);
    }
    if (status == CLAIM_OK &&
        own_socket_find(&listener->address, &bound, &other) == OWN_SOCKET_FOUND)
        return in_use(listener);
    return status;
}

static void close_descriptors(const struct listener *listener)
{
    if (listener->socket >= 0)
        close(listener->socket);
    if (listener->lock >= 0)
        close(listener->lock);
}

claim_status listener_open(struct listener *listener, const struct address *address)
{
    *listener = (struct listener){*address, -1, -1};
    claim_status status = address->text[0] == '@' ? CLAIM_OK : clear_path(listener);
    if (own_socket_may_move(address))
        status = listen_as_only_one(listener);
    else if (status == CLAIM_OK && (status = bind_and_listen(listener, address)) != CLAIM_OK &&
             listener->lock >= 0)
        unlink(lock_path(listener).text);
    if (status != CLAIM_OK)
        close_descriptors(listener);
    return status;
}

void listener_close(struct listener *listener)
{
    if (listener->lock >= 0) {
        unlink(listener->address.text);
        unlink(lock_path(listener).text);
    }
    close_descriptors(listener);
}

/* An abstract name belongs to a network namespace, and a path to a file system. */
uint64_t listener_key(const struct listener *listener)
{
    const char *text = listener->address.text;
    char real[PATH_MAX];
    struct stat file;
    if (text[0] != '@' && realpath(text, real) != NULL && stat(real, &file) == 0)
        return hash_bytes(hash_mix(HASH_SEED, file.st_dev), real, strlen(real));
    return hash_bytes(hash_mix(HASH_SEED, process_namespace("net")), text, strlen(text));
}
