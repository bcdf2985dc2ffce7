/* libclaims-mpi: a rank with an elastic claim lends its cores while it waits. */
#include "interop/mpi/waiting.h"

#include <claims/region.h>
#include <threads.h>

/* Several times what lending and taking back cost together. */
enum { PATIENCE_NS = 200000 };

static thread_local bool has_lent;

void waiting_call_begins(void)
{
}

void waiting_idle(const struct wait *wait)
{
    if (has_lent)
        (void)thrd_sleep(&(struct timespec){0, wait->nap_ns}, NULL);
    else if (wait->now_ns - wait->began_ns >= PATIENCE_NS)
        has_lent = claim_lend();
}

void waiting_call_ends(const struct wait *wait)
{
    if (wait != NULL && has_lent) {
        has_lent = false;
        claim_take_back();
    }
}
