#include "manager/protocol/connect.h"

#include "base/error.h"
#include "manager/protocol/nested_pool.h"
#include "manager/protocol/own_socket.h"
#include "os-shim/descriptor.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Anyone can take a name in /tmp or an abstract one, but only its owner controls a folder. */
static bool is_trusted(const struct address *address, uid_t uid)
{
    struct address copy = *address;
    struct stat folder;
    return uid == geteuid() || uid == 0 ||
           (copy.text[0] != '@' && stat(dirname(copy.text), &folder) == 0 && folder.st_uid == uid);
}

/* Bounds each send to a manager that is stopped, and a connect() too. */
static void bound_sends(int connection)
{
    const struct timeval second = {.tv_sec = 1};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &second, sizeof second);
}

static claim_status nobody_listens(const struct address *address)
{
    return FAIL(CLAIM_OK, "no manager listens at %s", address->text);
}

static claim_status connect_to(const struct address *address, int connection, bool *listens)
{
    bound_sends(connection);
    struct sockaddr_un name;
    const socklen_t length = address_to_socket(address, &name);
    *listens = TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&name, length)) == 0;
    if (!*listens && (errno == ECONNREFUSED || errno == ENOENT))
        return nobody_listens(address);

    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!*listens || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return FAIL(CLAIM_SYSTEM, "the manager at %s cannot be reached: %s", address->text,
                    strerror(errno));
    if (!is_trusted(address, peer.uid))
        return FAIL(CLAIM_SYSTEM,
                    "the manager at %s is not trusted, as its user (%u) is not this one, root, or "
                    "the owner of the socket's folder; CLAIMS_MANAGER can name another",
                    address->text, peer.uid);
    return CLAIM_OK;
}

claim_status address_connect(const struct address *address, int *out)
{
    struct address found;
    if (own_socket_may_move(address)) {
        /* The usual case needs no search. */
        if ((*out = address_probe(address, geteuid(), &(pid_t){0})) >= 0) {
            (void)fcntl(*out, F_SETFL, 0);
            bound_sends(*out);
            return CLAIM_OK;
        }
        const enum own_socket_search search = own_socket_find(address, NULL, &found);
        if (search == OWN_SOCKET_NONE)
            return nobody_listens(address);
        address = search == OWN_SOCKET_FOUND ? &found : address;
    }
    *out = descriptor_above_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (*out < 0)
        return FAIL(CLAIM_SYSTEM, "a socket cannot be opened: %s", strerror(errno));
    bool listens;
    const claim_status status = connect_to(address, *out, &listens);
    if (status != CLAIM_OK || !listens) {
        close(*out);
        *out = -1;
    }
    return status;
}

static bool is_running(const struct address *address)
{
    int connection;
    if (address_connect(address, &connection) != CLAIM_OK || connection < 0)
        return false;
    close(connection);
    return true;
}

claim_status address_choose(const struct machine *machine, enum manager_choice *choice,
                            struct address *out)
{
    struct nested_pool nested_pool;
    const char *value = nested_pool_find(machine, &nested_pool);
    if (nested_pool.depth > 0) {
        *choice = MANAGER_DEFAULT;
        *out = nested_pool.address;
        return CLAIM_OK;
    }
    char text[PATH_MAX];
    (void)snprintf(text, sizeof text, "%s", value + strspn(value, " \t"));
    for (size_t length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';

    *choice = text[0] == '\0'                    ? MANAGER_DEFAULT
              : strcasecmp(text, "private") == 0 ? MANAGER_PRIVATE
                                                 : MANAGER_NAMED;
    if (*choice == MANAGER_NAMED && address_parse(text, out) != CLAIM_OK)
        return FAIL(CLAIM_INVALID, "CLAIMS_MANAGER is wrong: %s", claim_error());
    if (*choice == MANAGER_DEFAULT) {
        static const struct address system = {.text = SYSTEM_MANAGER_PATH};
        *out = address_of_own(machine);
        if (!machine->simulated && access(system.text, F_OK) == 0 && !is_running(out) &&
            is_running(&system))
            *out = system;
    }
    return CLAIM_OK;
}
