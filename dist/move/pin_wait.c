#include "dist/move/pin_wait.h"

#include "base/error.h"
#include "os-shim/sleep.h"

#include <stdlib.h>

enum { MOST_PATIENCE_NS = 1000000000 };

/* The closure that the hosts get. */
struct sentry {
    int64_t patience_ns;
    size_t count;
    uint64_t arrays[];
};

/* A sentry follows. */
struct watch {
    alignas(struct sentry) struct holders holders;
};

static struct sentry *sentry_of(struct watch *watch)
{
    return (struct sentry *)(watch + 1);
}

static size_t sentry_size(size_t arrays)
{
    return sizeof(struct sentry) + arrays * sizeof(uint64_t);
}

/* The hosts' lists of waits are not of one moment, so a cycle counts only if the array is still
 * held afterwards. */
claim_status vigil_prepare(struct vigil *vigil, const struct roundup *roundup)
{
    if (vigil->deadlocked)
        return FAIL(CLAIM_BUSY, "an array cannot move or end while it is open, or in a loop or an "
                                "exchange, in an activity that waits for this call");
    const size_t count = roundup_count(roundup);
    free(vigil->watch);
    vigil->watch = malloc(sizeof *vigil->watch + sentry_size(count));
    if (vigil->watch == NULL)
        return FAIL_NO_MEMORY("a wait for open arrays");
    if (vigil->patience_ns == 0)
        vigil->patience_ns = LONG_WAIT_NS + LONG_WAIT_NS / 4;
    roundup_list_holders(roundup, &vigil->watch->holders);
    struct sentry *sentry = sentry_of(vigil->watch);
    *sentry = (struct sentry){vigil->patience_ns, count};
    for (size_t i = 0; i < count; i++)
        sentry->arrays[i] = roundup->summons->arrays[i].id;
    return CLAIM_OK;
}

static claim_status await_arrays(void *arg)
{
    const struct sentry *sentry = arg;
    const int64_t deadline = clock_now_ns() + sentry->patience_ns;
    /* Only for half of the time, since those who have the arrays may be waiting for new pins. */
    for (size_t i = 0; i < sentry->count; i++)
        array_hold_up((claim_array){sentry->arrays[i]}, deadline - sentry->patience_ns / 2);
    for (size_t i = 0; i < sentry->count; i++)
        if (!array_await((claim_array){sentry->arrays[i]}, deadline))
            return FAIL(CLAIM_BUSY, "an array is in use");
    return CLAIM_OK;
}

claim_status vigil_keep(struct vigil *vigil)
{
    const struct holders *holders = &vigil->watch->holders;
    const struct sentry *sentry = sentry_of(vigil->watch);
    const claim_status status = host_run_each(holders->hosts, holders->count, await_arrays, sentry,
                                              sentry_size(sentry->count));
    if (status != CLAIM_BUSY)
        return status;
    vigil->patience_ns = smaller(2 * vigil->patience_ns, MOST_PATIENCE_NS);
    return deadlock_find_cycle(&vigil->stall, sentry->arrays, sentry->count, &vigil->deadlocked);
}

void vigil_finish(struct vigil *vigil)
{
    wait_record_end(&vigil->stall);
    free(vigil->watch);
}
