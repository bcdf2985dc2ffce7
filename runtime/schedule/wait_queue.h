/* Waiting inside the library. An activity must not block its core on a lock or a condition
 * variable while it waits for another activity, which may need that core. */
#pragma once

#include <claims/types.h>
#include <pthread.h>
#include <stdatomic.h>

struct gate_waiter;

/* All zeroes is a gate with no waiters. */
struct gate {
    pthread_mutex_t lock;
    struct gate_waiter *_Atomic waiters;
};

/* Return once `is_open(arg)` has returned true; it is called often, from this thread only, and may
 * take what it waits for. Meanwhile the core runs other activities. Works outside claims too. */
void gate_wait(struct gate *gate, bool (*is_open)(void *arg), void *arg);

/* The same, but false once clock_now_ns() has reached the deadline. */
bool gate_wait_until(struct gate *gate, bool (*is_open)(void *arg), void *arg, int64_t deadline_ns);

/* Call after a sequentially consistent write that may open the gate. One load if nobody sleeps. */
void gate_notify(struct gate *gate);

/* The same where each waiter has its own key, so that only the one whose key it is wakes. */
void gate_wait_for(struct gate *gate, uint32_t key, bool (*is_open)(void *arg), void *arg);
void gate_notify_for(struct gate *gate, uint32_t key);
