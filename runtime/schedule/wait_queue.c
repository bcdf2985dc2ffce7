#include "runtime/schedule/wait_queue.h"

#include "os-shim/sleep.h"
#include "runtime/schedule/wait.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/schedule/wake.h"
#include "runtime/schedule/yield.h"

struct gate_waiter {
    struct worker *worker;
    uint32_t key;
    _Atomic uint32_t knocks; /* what a thread without a worker sleeps on */
    struct gate_waiter *next;
};

static void wait_without_worker(struct gate_waiter *waiter, bool (*is_open)(void *arg), void *arg)
{
    struct stall stall = stall_begin(NULL);
    for (uint32_t seen; seen = atomic_load(&waiter->knocks), !is_open(arg);) {
        stall_sleep(&stall, &waiter->knocks, seen);
        sleep_on(&waiter->knocks, seen, SLEEP_FOREVER, WORD_PRIVATE);
    }
    stall_end(&stall);
}

static void link_waiter(struct gate *gate, struct gate_waiter *waiter)
{
    pthread_mutex_lock(&gate->lock);
    waiter->next = atomic_load(&gate->waiters);
    atomic_store(&gate->waiters, waiter);
    pthread_mutex_unlock(&gate->lock);
}

static void unlink_waiter(struct gate *gate, struct gate_waiter *waiter)
{
    pthread_mutex_lock(&gate->lock);
    struct gate_waiter *before = atomic_load(&gate->waiters);
    if (before == waiter) {
        atomic_store(&gate->waiters, waiter->next);
    } else {
        while (before->next != waiter)
            before = before->next;
        before->next = waiter->next;
    }
    pthread_mutex_unlock(&gate->lock);
}

void gate_wait_for(struct gate *gate, uint32_t key, bool (*is_open)(void *arg), void *arg)
{
    if (is_open(arg))
        return;
    struct gate_waiter waiter = {.worker = this_worker, .key = key};
    link_waiter(gate, &waiter);
    if (waiter.worker == &nobody)
        wait_without_worker(&waiter, is_open, arg);
    else
        schedule_wait(waiter.worker, is_open, arg, NULL);
    unlink_waiter(gate, &waiter);
}

/* A suspended worker has no alarm, so this leaves the seat and sleeps like any other thread. */
bool gate_wait_until(struct gate *gate, bool (*is_open)(void *arg), void *arg, int64_t deadline_ns)
{
    if (is_open(arg))
        return true;
    struct worker *self = this_worker;
    const bool aside = schedule_step_aside(self);
    struct gate_waiter waiter = {.worker = &nobody};
    link_waiter(gate, &waiter);
    bool open = false;
    for (int64_t left = deadline_ns - clock_now_ns(); !open && left > 0;) {
        const uint32_t seen = atomic_load(&waiter.knocks);
        open = is_open(arg);
        if (!open)
            sleep_on(&waiter.knocks, seen, left, WORD_PRIVATE);
        left = deadline_ns - clock_now_ns();
    }
    unlink_waiter(gate, &waiter);
    if (aside)
        schedule_take_seat(self);
    return open;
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
