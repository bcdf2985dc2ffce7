/* A message is a closure on its way to a place, and then the scope of what runs for it there. */
#pragma once

#include "runtime/schedule/scope.h"

#include <sys/queue.h>

struct message {
    struct scope scope;
    struct place *place;
    claim_fn *fn;
    void *arg;
    bool urgent;
    STAILQ_ENTRY(message) link;
};
