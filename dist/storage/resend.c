#include "dist/storage/resend.h"

#include "dist/storage/timing.h"
#include "os-shim/sleep.h"

#include <stdio.h>
#include <stdlib.h>

bool must_resend(claim_status status, int64_t *since_ns)
{
    if (status != CLAIM_NO_MEMORY)
        return false;
    const int64_t now = clock_now_ns();
    if (*since_ns == 0)
        *since_ns = now;
    if (now - *since_ns > RESEND_LIMIT_NS) {
        (void)fprintf(stderr, "claims: cannot finish a move or an exchange of an array: %s\n",
                      claim_error());
        abort();
    }
    sleep_for(BUSY_POLL_NS);
    return true;
}
