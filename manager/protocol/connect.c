#include "manager/protocol/connect.h"

#include "base/error.h"
#include "manager/protocol/nested_pool.h"
#include "manager/protocol/own_socket.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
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

static claim_status nobody_listens(const struct address *address)
{
    return FAIL(CLAIM_OK, "no manager listens at %s", address->text);
}

claim_status address_connect(const struct address *address, int *out)
{
    struct address found;
    if (own_socket_may_move(address)) {
        /* The usual case needs no search. */
        if ((*out = address_probe(address, geteuid(), &(pid_t){0})) >= 0) {
            (void)fcntl(*out, F_SETFL, 0);
            return CLAIM_OK;
        }
        const enum own_socket_search search = own_socket_find(address, NULL, &found);
        if (search == OWN_SOCKET_NONE)
            return nobody_listens(address);
        address = search == OWN_SOCKET_FOUND ? &found : address;
    }
    struct ucred peer;
    if ((*out = address_dial(address, 0, &peer)) < 0)
        return errno == ECONNREFUSED || errno == ENOENT
                   ? nobody_listens(address)
                   : FAIL(CLAIM_SYSTEM, "the manager at %s cannot be reached: %s", address->text,
                          strerror(errno));
    if (is_trusted(address, peer.uid))
        return CLAIM_OK;
    close(*out);
    *out = -1;
    return FAIL(CLAIM_SYSTEM,
                "the manager at %s is not trusted, as its user (%u) is not this one, root, or "
                "the owner of the socket's folder; CLAIMS_MANAGER can name another",
                address->text, peer.uid);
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
