#include "interop/lend/idle_threads.h"

#include "base/timing.h"
#include "interop/loader.h"
#include "os-shim/sleep.h"

#include <limits.h>
#include <sched.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

static _Atomic uint32_t allowed = 1;
static atomic_uint sleepers;
static thread_local unsigned own_index;

void idle_threads_enlist(unsigned index)
{
    own_index = index;
}

void idle_threads_allow(unsigned count)
{
    const unsigned before = atomic_load(&allowed);
    if (count == before)
        return;
    atomic_store(&allowed, count);
    if (count > before && atomic_load(&sleepers) > 0)
        wake_sleepers(&allowed, INT_MAX, WORD_PRIVATE);
}

EXPORTED int sched_yield(void)
{
    const uint32_t seen = own_index > 0 ? atomic_load(&allowed) : 1;
    if (own_index < seen) {
        /* libomp's leader may wait even for a thread that is not in its team. */
        if (own_index == 0 && atomic_load(&sleepers) > 0)
            wake_sleepers(&allowed, INT_MAX, WORD_PRIVATE);
        return (int)syscall(SYS_sched_yield);
    }
    atomic_fetch_add(&sleepers, 1);
    /* By the time-out libomp has stopped spinning, and sleeps in its own way. */
    (void)sleep_on(&allowed, seen, BUSY_POLL_NS, WORD_PRIVATE);
    atomic_fetch_sub(&sleepers, 1);
    return 0;
}
