#include "runtime/schedule/deque.h"

#include "base/lock.h"
#include "base/sanitizer.h"
#include "base/spin.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/remote_fence.h"
#include "runtime/schedule/timing.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64, KEPT_CAPACITY = 8192, MAX_CAPACITY = 1 << 30 };

void deque_init(struct deque *deque)
{
    *deque = (struct deque){.floor = DEQUE_FENCED};
    lock_init(&deque->lock);
}

static uint32_t capacity_of(const struct deque *deque)
{
    return deque->tasks != NULL ? deque->mask + 1 : 0;
}

static bool grow(struct deque *deque)
{
    const uint32_t capacity = deque->tasks != NULL ? 2 * capacity_of(deque) : FIRST_CAPACITY;
    struct task *tasks =
        capacity <= MAX_CAPACITY ? aligned_alloc(CACHE_LINE, capacity * sizeof *tasks) : NULL;
    if (tasks == NULL)
        return false;
    for (uint32_t index = atomic_load(&deque->top); index != deque_bottom(deque); index++)
        tasks[index & (capacity - 1)] = *deque_slot(deque, index);
    free(deque->tasks);
    deque->tasks = tasks;
    deque->mask = capacity - 1;
    return true;
}

bool deque_make_room(struct deque *deque)
{
    /* Under the lock `top` is exact, and no thief is still reading a slot below it. */
    pthread_mutex_lock(&deque->lock);
    const uint32_t size = (uint32_t)deque_size(deque);
    const bool room = size < capacity_of(deque) / 2 || grow(deque) || size < capacity_of(deque);
    deque->limit = atomic_load(&deque->top) + capacity_of(deque);
    pthread_mutex_unlock(&deque->lock);
    return room;
}

void deque_trim(struct deque *deque)
{
    if (capacity_of(deque) <= KEPT_CAPACITY)
        return;
    free(deque->tasks); /* no thief reads the ring of an empty deque */
    deque->tasks = NULL;
    deque_interrupt_push(deque);
}

bool deque_is_empty(struct deque *deque)
{
    pthread_mutex_lock(&deque->lock);
    const bool empty = deque_size(deque) <= 0;
    pthread_mutex_unlock(&deque->lock);
    return empty;
}

void deque_make_private(struct deque *deque)
{
    pthread_mutex_lock(&deque->lock);
    atomic_store(&deque->floor, atomic_load(&deque->top));
    pthread_mutex_unlock(&deque->lock);
}

static bool is_fenced(const struct deque *deque)
{
    return atomic_load(&deque->floor) == DEQUE_FENCED;
}

void deque_demand_fences(struct deque *deque)
{
    if (is_fenced(deque))
        return;
    deque_ask(deque);
    for (const int64_t end = workers_spin ? clock_now_ns() + ANSWER_SPIN_NS : 0;
         !is_fenced(deque) && clock_now_ns() < end;)
        spin_pause();
    if (is_fenced(deque))
        return;
    /* Under the lock the owner cannot answer and then make the deque private again. */
    pthread_mutex_lock(&deque->lock);
    deque_ask(deque);
    if (!is_fenced(deque)) {
        remote_fence();
        atomic_store(&deque->floor, DEQUE_FENCED);
    }
    pthread_mutex_unlock(&deque->lock);
}

bool deque_settle_clash(struct deque *deque, uint32_t index, uint32_t mark)
{
    pthread_mutex_lock(&deque->lock);
    const bool stolen = (int32_t)(index - atomic_load(&deque->top)) < 0;
    if (stolen) {
        atomic_store(&deque->bottom, mark);
        atomic_store(&deque->top, mark);
        deque->limit = mark + capacity_of(deque);
    }
    pthread_mutex_unlock(&deque->lock);
    return !stolen;
}

enum deque_theft deque_steal(struct deque *deque,
                             bool (*accept)(const struct task *task, void *arg), void *arg)
{
    const int32_t size = deque_size(deque);
    if (size <= 0)
        return THEFT_NOTHING;
    deque_demand_fences(deque);
    if (pthread_mutex_trylock(&deque->lock) != 0)
        return THEFT_NOTHING;
    if (!is_fenced(deque)) {
        pthread_mutex_unlock(&deque->lock);
        return THEFT_BACKED_OFF;
    }
    const int32_t reserved = size < 2 * MOST_STOLEN ? (size + 1) / 2 : MOST_STOLEN;
    const uint32_t top = atomic_load_explicit(&deque->top, memory_order_relaxed);
    atomic_store(&deque->top, top + (uint32_t)reserved);
    const int32_t present = (int32_t)(atomic_load(&deque->bottom) - top);
    note_acquire(&deque->bottom); /* which a typed spawn's own store has released */

    int32_t taken = 0;
    while (taken < reserved && taken < present &&
           accept(deque_slot(deque, top + (uint32_t)taken), arg))
        taken++;
    if (taken < reserved)
        atomic_store(&deque->top, top + (uint32_t)taken);
    pthread_mutex_unlock(&deque->lock);
    return taken > 0 ? THEFT_TAKEN : present > 0 ? THEFT_DECLINED : THEFT_BACKED_OFF;
}
