#include "runtime/gate.h"

#include "os-shim/sleep.h"
#include "runtime/schedule.h"

struct gate_waiter {
    struct worker *worker;
    uint32_t key;
    _Atomic uint32_t knocks; /* what a thread without a worker sleeps on */
    struct gate_waiter *next;
};

static void wait_without_worker(struct gate_waiter *waiter, bool (*is_open)(void *arg), void *arg)
{
    for (uint32_t seen; seen = atomic_load(&waiter->knocks), !is_open(arg);)
        sleep_on(&waiter->knocks, seen, SLEEP_FOREVER, WORD_PRIVATE);
}

static void unlink_waiter(struct gate *gate, struct gate_waiter *waiter)
{
    struct gate_waiter *before = atomic_load(&gate->waiters);
    if (before == waiter) {
        atomic_store(&gate->waiters, waiter->next);
        return;
    }
    while (before->next != waiter)
        before = before->next;
    before->next = waiter->next;
}

void gate_wait_for(struct gate *gate, uint32_t key, bool (*is_open)(void *arg), void *arg)
{
    if (is_open(arg))
        return;
    struct gate_waiter waiter = {.worker = this_worker, .key = key};
    pthread_mutex_lock(&gate->lock);
    waiter.next = atomic_load(&gate->waiters);
    atomic_store(&gate->waiters, &waiter);
    pthread_mutex_unlock(&gate->lock);

    if (waiter.worker == &nobody)
        wait_without_worker(&waiter, is_open, arg);
    else
        schedule_wait(waiter.worker, is_open, arg, NULL);

    pthread_mutex_lock(&gate->lock);
    unlink_waiter(gate, &waiter);
    pthread_mutex_unlock(&gate->lock);
}

void gate_notify_for(struct gate *gate, uint32_t key)
{
    if (atomic_load(&gate->waiters) == NULL)
        return;
    pthread_mutex_lock(&gate->lock);
    for (struct gate_waiter *waiter = atomic_load(&gate->waiters); waiter != NULL;
         waiter = waiter->next) {
        if (waiter->key != key)
            continue;
        if (waiter->worker != &nobody) {
            worker_wake(waiter->worker);
        } else {
            atomic_fetch_add(&waiter->knocks, 1);
            wake_sleepers(&waiter->knocks, 1, WORD_PRIVATE);
        }
    }
    pthread_mutex_unlock(&gate->lock);
}

void gate_wait(struct gate *gate, bool (*is_open)(void *arg), void *arg)
{
    gate_wait_for(gate, 0, is_open, arg);
}

void gate_notify(struct gate *gate)
{
    gate_notify_for(gate, 0);
}
