/* Finding a user's own manager when another user may have taken its name.
 *
 * Anyone can bind an abstract name. A manager whose name NAME is taken listens at NAME+RANDOM
 * instead, and clients ask the kernel at which of those names their own user listens. */
#pragma once

#include "manager/protocol/address.h"

/* Whether the address is of a kind that serves one user, and may have moved. */
bool own_socket_may_move(const struct address *address);

enum own_socket_search { OWN_SOCKET_FOUND, OWN_SOCKET_NONE, OWN_SOCKET_UNKNOWN };

/* Look for a listener of this user at `address` or at a substitute, other than at `except`, which
 * may be NULL. The result is unknown on a kernel without unix_diag. */
enum own_socket_search own_socket_find(const struct address *address, const struct address *except,
                                       struct address *out);

/* A name that nobody can have guessed. False, with errno, if there is none. */
bool own_socket_substitute(const struct address *address, struct address *out);
