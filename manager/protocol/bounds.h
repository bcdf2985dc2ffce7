/* What a manager accepts. Past a limit it refuses, with the reason. */
#pragma once

#include "manager/protocol/timing.h"

enum {
    LIMIT_MESSAGE_BYTES = 256 << 10,
    LIMIT_CONSTRAINT_BYTES = 64 << 10,
    LIMIT_BACKLOG_BYTES = 1 << 20, /* of replies that a client has not read */
    LIMIT_CLAIMS = 4096,           /* of one user, with those that wait */
    LIMIT_CONNECTIONS = 4096,      /* of one user */
    MOST_LOANS = 12,               /* of one core; the last comes after 34 idle minutes */
};
