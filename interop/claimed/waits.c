/* libclaims-mpi: a rank with an elastic claim lends its cores while it waits. */
#include "interop/mpi/waiting.h"
#include "interop/timing.h"

#include <claims/region.h>
#include <threads.h>

static thread_local bool has_lent;

void waiting_call_begins(void)
{
}

void waiting_idle(const struct idle_wait *wait)
{
    const int64_t waited = wait->now_ns - wait->began_ns;
    if (has_lent)
        (void)thrd_sleep(&(struct timespec){0, nap_after(waited)}, NULL);
    else if (waited >= LENDER_NAP_NS / 2) /* several times what lending and taking back cost */
        has_lent = claim_lend();
}

void waiting_call_ends(const struct idle_wait *wait)
{
    if (wait != NULL && has_lent) {
        has_lent = false;
        claim_take_back();
    }
}
