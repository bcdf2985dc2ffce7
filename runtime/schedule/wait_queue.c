#include "runtime/schedule/wait_queue.h"

#include "os-shim/sleep.h"
#include "runtime/schedule/wait.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/schedule/wake.h"
#include "runtime/schedule/yield.h"

struct queued_waiter {
    struct worker *worker;
    uint32_t key;
    _Atomic uint32_t wakeups; /* what a thread without a worker sleeps on */
    struct queued_waiter *previous, *next;
};

static void wait_without_worker(struct queued_waiter *waiter, uint64_t awaited,
                                bool (*is_over)(void *arg), void *arg)
{
    struct wait_record wait = {.awaited = awaited};
    for (uint32_t seen; seen = atomic_load(&waiter->wakeups), !is_over(arg);) {
        wait_record_sleep(&wait, &waiter->wakeups, seen);
        sleep_on(&waiter->wakeups, seen, SLEEP_FOREVER, WORD_PRIVATE);
    }
    wait_record_end(&wait);
}

static void link_waiter(struct wait_queue *queue, struct queued_waiter *waiter)
{
    pthread_mutex_lock(&queue->lock);
    waiter->previous = queue->last;
    queue->last = waiter;
    if (waiter->previous != NULL)
        waiter->previous->next = waiter;
    else
        atomic_store(&queue->waiters, waiter);
    pthread_mutex_unlock(&queue->lock);
}

static void unlink_waiter(struct wait_queue *queue, struct queued_waiter *waiter)
{
    pthread_mutex_lock(&queue->lock);
    if (waiter->previous != NULL)
        waiter->previous->next = waiter->next;
    else
        atomic_store(&queue->waiters, waiter->next);
    if (waiter->next != NULL)
        waiter->next->previous = waiter->previous;
    else
        queue->last = waiter->previous;
    pthread_mutex_unlock(&queue->lock);
}

void wait_queue_wait_for(struct wait_queue *queue, uint32_t key, uint64_t awaited,
                         bool (*is_over)(void *arg), void *arg)
{
    if (is_over(arg))
        return;
    struct queued_waiter waiter = {.worker = this_worker, .key = key};
    link_waiter(queue, &waiter);
    if (waiter.worker == &no_worker) {
        wait_without_worker(&waiter, awaited, is_over, arg);
    } else {
        waiter.worker->in_wait_queue = !queue->awaits_activities;
        worker_wait(waiter.worker, is_over, arg, NULL, awaited);
        waiter.worker->in_wait_queue = false;
    }
    unlink_waiter(queue, &waiter);
}

/* A suspended worker has no time-out, so this leaves the slot and sleeps like any other thread. */
bool wait_queue_wait_until(struct wait_queue *queue, bool (*is_over)(void *arg), void *arg,
                           int64_t deadline_ns)
{
    if (is_over(arg))
        return true;
    struct worker *self = this_worker;
    const bool aside = worker_step_aside(self);
    struct queued_waiter waiter = {.worker = &no_worker};
    link_waiter(queue, &waiter);
    bool open = false;
    for (int64_t left = deadline_ns - clock_now_ns(); !open && left > 0;) {
        const uint32_t seen = atomic_load(&waiter.wakeups);
        open = is_over(arg);
        if (!open)
            sleep_on(&waiter.wakeups, seen, left, WORD_PRIVATE);
        left = deadline_ns - clock_now_ns();
    }
    unlink_waiter(queue, &waiter);
    if (aside)
        worker_take_slot(self);
    return open;
}

static void wake(struct queued_waiter *waiter)
{
    if (waiter->worker != &no_worker) {
        worker_wake(waiter->worker);
    } else {
        atomic_fetch_add(&waiter->wakeups, 1);
        wake_sleepers(&waiter->wakeups, 1, WORD_PRIVATE);
    }
}

void wait_queue_notify(struct wait_queue *queue)
{
    if (atomic_load(&queue->waiters) == NULL)
        return;
    pthread_mutex_lock(&queue->lock);
    for (struct queued_waiter *each = atomic_load(&queue->waiters); each != NULL; each = each->next)
        wake(each);
    pthread_mutex_unlock(&queue->lock);
}

void wait_queue_notify_for(struct wait_queue *queue, uint32_t key)
{
    if (atomic_load(&queue->waiters) == NULL)
        return;
    pthread_mutex_lock(&queue->lock);
    struct queued_waiter *waiter = atomic_load(&queue->waiters);
    while (waiter != NULL && waiter->key != key)
        waiter = waiter->next;
    if (waiter != NULL)
        wake(waiter);
    pthread_mutex_unlock(&queue->lock);
}

void wait_queue_wait(struct wait_queue *queue, bool (*is_over)(void *arg), void *arg)
{
    wait_queue_wait_for(queue, 0, 0, is_over, arg);
}
