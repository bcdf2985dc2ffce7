/* Where managers listen, and which one a process uses. */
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

enum manager_choice { MANAGER_DEFAULT, MANAGER_NAMED, MANAGER_PRIVATE };

/* What CLAIMS_MANAGER says, nested pools first. By default: the user's own manager if it runs, else
 * the system's if that does, else the user's own. */
claim_status address_choose(const struct machine *machine, enum manager_choice *choice,
                            struct address *out);

/* Connect to a manager that may be trusted. If none listens, *out is -1, the call succeeds, and
 * claim_error() says so. */
claim_status address_connect(const struct address *address, int *out);
