#include "manager/protocol/address.h"

#include "base/error.h"
#include "os-shim/descriptor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

claim_status address_parse(const char *text, struct address *out)
{
    /* Made absolute now, as the program may change its folder before it has to connect again. */
    char folder[PATH_MAX] = "";
    if (text[0] == '\0' || strcmp(text, "@") == 0)
        return FAIL(CLAIM_INVALID, "the socket has no name");
    if (text[0] != '/' && text[0] != '@' && getcwd(folder, sizeof folder) == NULL)
        folder[0] = '\0';
    *out = (struct address){0};
    const size_t length = strlen(text);
    if (length >= sizeof out->text)
        return FAIL(CLAIM_INVALID, "the socket's path has %zu bytes, and the limit is %zu", length,
                    sizeof out->text - 1);
    if (folder[0] != '\0' && strlen(folder) + 1 + length < sizeof out->text)
        stpcpy(stpcpy(out->text, folder), "/");
    memcpy(out->text + strlen(out->text), text, length);
    return CLAIM_OK;
}

struct address address_of_own(const struct machine *machine)
{
    struct address address = {.on_demand = true, .topology = machine->source};
    if (machine->simulated)
        (void)snprintf(address.text, sizeof address.text, "@claims-%u-%016" PRIx64, geteuid(),
                       machine_fingerprint(machine));
    else
        (void)snprintf(address.text, sizeof address.text, "@claims-%u", geteuid());
    return address;
}

socklen_t address_to_socket(const struct address *address, struct sockaddr_un *out)
{
    const size_t length = strlen(address->text);
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(out->sun_path, address->text, length);
    if (address->text[0] == '@')
        out->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

int address_dial(const struct address *address, int flags, struct ucred *peer)
{
    const int connection =
        descriptor_above_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
    if (connection < 0)
        return -1;
    /* Bounds each send to a manager that is stopped, and a connect() too. */
    const struct timeval second = {.tv_sec = 1};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &second, sizeof second);
    struct sockaddr_un name;
    const socklen_t length = address_to_socket(address, &name);
    socklen_t size = sizeof *peer;
    if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&name, length)) == 0 &&
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0)
        return connection;
    close(connection);
    return -1;
}

int address_probe(const struct address *address, uid_t user, pid_t *listener)
{
    struct ucred peer;
    const int connection = address_dial(address, SOCK_NONBLOCK, &peer);
    if (connection >= 0 && peer.uid == user) {
        *listener = peer.pid;
        return connection;
    }
    if (connection >= 0)
        close(connection);
    return -1;
}
