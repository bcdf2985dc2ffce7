/* The lock on all arrays of one claim, on host 0. It is held across waits for activities and other
 * hosts, so whoever waits for it leaves the core to other activities. */
#pragma once

#include "runtime/schedule/wait_queue.h"

/* All zeroes is unlocked. Its memory is never freed, so a late attempt to take it is harmless. */
struct store_lock {
    atomic_bool taken;
    struct wait_queue waiters;
};

static inline bool store_lock_try(void *arg)
{
    struct store_lock *lock = arg;
    return !atomic_load(&lock->taken) && !atomic_exchange(&lock->taken, true);
}

static inline void store_lock_take(struct store_lock *lock)
{
    wait_queue_wait(&lock->waiters, store_lock_try, lock);
}

static inline void store_lock_drop(struct store_lock *lock)
{
    atomic_store(&lock->taken, false);
    wait_queue_notify(&lock->waiters);
}
