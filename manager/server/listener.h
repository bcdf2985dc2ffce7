/* The socket that claimsd listens on. Having it is what makes a process the manager. */
#pragma once

#include "manager/protocol/address.h"

struct listener {
    struct address address;
    int socket;
    int lock; /* of a socket in the file system; or -1 */
};

/* CLAIM_BUSY if another manager has the address. */
claim_status listener_open(struct listener *listener, const struct address *address);
void listener_close(struct listener *listener);

/* Equal for a manager and its successors, and for no other that runs at the same time. */
uint64_t listener_key(const struct listener *listener);
