/* What net/ needs of the scheduler above it. runtime/hosts.c has the functions. */
#pragma once

#include "net/host.h"

struct packet;

struct net_hooks {
    /* Return once `has_all(replies)` is true. notify() follows whatever may have made it so.
     * `caller` is a number that only this thread has. */
    void (*wait)(uint32_t caller, bool (*has_all)(void *replies), void *replies);
    void (*notify)(uint32_t caller);
    /* Run a closure for a thread on `host` that waits for `replies`, an address there. */
    claim_status (*serve)(unsigned host, const void *replies, host_fn *fn, void *arg);
    /* Run a handler on the thread that polled, which may be in the middle of an activity. */
    void (*handle)(void (*handler)(struct packet *packet), struct packet *packet);
};

/* Set by job_join(), and used only with more than one host. */
extern const struct net_hooks *net_hooks;
