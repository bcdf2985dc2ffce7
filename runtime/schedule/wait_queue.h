/* Waiting inside the library. An activity must not block its core on a lock or a condition
 * variable while it waits for another activity, which may need that core. */
#pragma once

#include <claims/types.h>
#include <pthread.h>
#include <stdatomic.h>

struct queued_waiter;

/* All zeroes is a wait queue with no waiters. */
struct wait_queue {
    pthread_mutex_t lock;
    struct queued_waiter *_Atomic waiters; /* the oldest first */
    struct queued_waiter *last;
    bool awaits_activities; /* only they end its waits, so a waiter is as blocked as in a finish */
};

/* Return once `is_over(arg)` has returned true; it is called often, from this thread only, and may
 * take what it waits for. Meanwhile the core runs other activities. Works outside claims too. */
void wait_queue_wait(struct wait_queue *queue, bool (*is_over)(void *arg), void *arg);

/* The same, but false once clock_now_ns() has reached the deadline. */
bool wait_queue_wait_until(struct wait_queue *queue, bool (*is_over)(void *arg), void *arg,
                           int64_t deadline_ns);

/* Call after a sequentially consistent write that may end a wait. One load if nobody sleeps. */
void wait_queue_notify(struct wait_queue *queue);

/* The same where each waiter has its own key, so that only the one whose key it is wakes. It is
 * found at once if keys are notified in the order in which their waits began. `awaited` is the
 * id of the wait in the wait graph, or 0. */
void wait_queue_wait_for(struct wait_queue *queue, uint32_t key, uint64_t awaited,
                         bool (*is_over)(void *arg), void *arg);
void wait_queue_notify_for(struct wait_queue *queue, uint32_t key);
