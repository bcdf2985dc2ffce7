/* On which terms a process holds its cores. Only `claims run` needs any but the first. */
#pragma once

#include <stdbool.h>

enum tenure {
    TENURE_PROGRAM,     /* until it execs or ends */
    TENURE_PROCESS,     /* until it ends, and with it the manager of its enclosure */
    TENURE_PROVISIONAL, /* until it ends, or it or a descendant comes as a client of its own */
    TENURE_TURNS,       /* as the first; and it takes turns with others of this kind */
    TENURE_COUNT,
};

static inline bool tenure_outlives_exec(enum tenure tenure)
{
    return tenure == TENURE_PROCESS || tenure == TENURE_PROVISIONAL;
}

/* What the manager tells one that takes turns. A rival is another such, outside a serial phase. */
enum company {
    COMPANY_ANY = 1, /* there is another claim or request */
    COMPANY_RIVAL_HOLDS = 2,
    COMPANY_RIVAL_WAITS = 4,
};
