#include "runtime/schedule/remote_fence.h"

#include "base/error.h"
#include "base/lock.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"

static _Atomic enum { NOT_ASKED, NOT_READY, READY } registration;

static void forget_parent(void)
{
    atomic_store(&registration, NOT_ASKED);
}

PROCESS_LOCK(registration_lock, forget_parent);

static void register_process(void *arg)
{
    (void)arg;
    if (linux_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
        linux_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0)
        atomic_store(&registration, READY);
}

bool remote_fence_is_ready(void)
{
    if (atomic_load(&registration) != NOT_ASKED)
        return atomic_load(&registration) == READY;
    process_lock(&registration_lock);
    const bool first = atomic_load(&registration) == NOT_ASKED;
    if (first)
        atomic_store(&registration, NOT_READY);
    process_unlock(&registration_lock);
    if (first) {
        char kept[ERROR_CAPACITY];
        error_save(kept);
        (void)service_start(register_process, NULL); /* if it fails, the fences stay */
        error_restore(kept);
    }
    return false;
}

void remote_fence(void)
{
    if (linux_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0)
        return;
    /* The program has forbidden the call since. Stores that were under way land by themselves. */
    atomic_store(&registration, NOT_READY);
    sleep_for(BUSY_POLL_NS);
}
