/* The time constants of dist/. */
#pragma once

#include "runtime/deadlock.h"

enum {
    /* A move waits so long for open parts before it first searches for a deadlock. That is a little
     * longer than a blocked thread takes to list what it waits for. */
    FIRST_PIN_WAIT_NS = LONG_WAIT_NS + LONG_WAIT_NS / 4,
    /* Long enough for other threads to free what they need only for a moment. */
    RESEND_LIMIT_NS = 2000000000,
    /* A member that lets a move go first looks for letters so often, many times in each wait. */
    LETTER_LOOK_NS = FIRST_PIN_WAIT_NS / 100,
};
