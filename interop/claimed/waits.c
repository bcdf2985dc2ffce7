/* libclaims-mpi: a rank with an elastic claim lends its cores while it waits. */
#include "interop/mpi/waiting.h"

#include <claims/region.h>
#include <sys/param.h>
#include <threads.h>

/* Several times what lending and taking back cost together. */
enum { PATIENCE_NS = 200000 };

/* Nobody wakes a sleeping rank, so its naps grow only with its wait. */
enum { NAP_FRACTION = 16 };

static thread_local bool has_lent;

void waiting_call_begins(void)
{
}

void waiting_idle(const struct idle_wait *wait)
{
    const int64_t waited = wait->now_ns - wait->began_ns;
    if (has_lent)
        (void)thrd_sleep(&(struct timespec){0, MIN(waited / NAP_FRACTION, LONGEST_NAP_NS)}, NULL);
    else if (waited >= PATIENCE_NS)
        has_lent = claim_lend();
}

void waiting_call_ends(const struct idle_wait *wait)
{
    if (wait != NULL && has_lent) {
        has_lent = false;
        claim_take_back();
    }
}
