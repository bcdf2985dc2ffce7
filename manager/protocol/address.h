/* Where managers listen. */
#pragma once

#include "os-shim/machine.h"

#include <sys/socket.h>
#include <sys/un.h>

#define SYSTEM_MANAGER_PATH "/run/claims/claimsd.sock"

struct address {
    char text[sizeof((struct sockaddr_un *)0)->sun_path]; /* a path, or '@' and an abstract name */
    bool on_demand;                                       /* start the manager if none listens */
    const char *topology; /* for a manager so started; NULL for the real machine */
};

claim_status address_parse(const char *text, struct address *out);

/* The user's own manager for that machine. */
struct address address_of_own(const struct machine *machine);

/* Returns the length. */
socklen_t address_to_socket(const struct address *address, struct sockaddr_un *out);

/* A connection to whoever listens there, or -1 with errno. `flags` are those of socket(). */
int address_dial(const struct address *address, int flags, struct ucred *peer);

/* A non-blocking connection if `user` listens there, and otherwise -1. Never waits, as another user
 * may listen and never accept. */
int address_probe(const struct address *address, uid_t user, pid_t *listener);
