#include "runtime/schedule/deque.h"

#include "base/lock.h"
#include "base/sanitizer.h"
#include "base/spin.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/remote_fence.h"
#include "runtime/schedule/timing.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64, KEPT_CAPACITY = 8192, MAX_CAPACITY = 1 << 30 };

void deque_init(struct deque *deque, struct scope *const *scope)
{
    *deque = (struct deque){.floor = DEQUE_FENCED, .scope = scope};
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

/* Under the lock, where `top` is exact, and no thief is still reading a slot below it. */
static bool make_room(struct deque *deque, uint64_t count)
{
    const uint64_t needed = (uint32_t)deque_size(deque) + count;
    while (needed > capacity_of(deque) / 2 && grow(deque))
        continue;
    deque->limit = atomic_load(&deque->top) + capacity_of(deque);
    return needed <= capacity_of(deque);
}

bool deque_make_room(struct deque *deque)
{
    pthread_mutex_lock(&deque->lock);
    const bool room = make_room(deque, 1);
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

static bool is_fenced(const struct deque *deque)
{
    return atomic_load(&deque->floor) == DEQUE_FENCED;
}

static uint64_t count_listed(const claim_task *call)
{
    uint64_t count = 0;
    for (; call != NULL && call->start != NULL; call = call->older)
        count++;
    return count;
}

/* Push the `count` newest of a list, or else leave them to their syncs. */
static void push_listed(struct deque *deque, claim_task *call, uint64_t count, bool has_room)
{
    const uint32_t bottom = deque_bottom(deque) + (has_room ? (uint32_t)count : 0);
    for (uint32_t end = bottom; count > 0; count--, end--, call = call->older) {
        call->end = has_room ? end : CALL_NOT_QUEUED;
        call->scope = *deque->scope;
        if (has_room) {
            struct task *task = deque_slot(deque, end - 1);
            task->fn = call->start;
            task->scope = call->scope;
            task->size = 0;
            task->single = true;
            task->pointer = call;
        }
        call->start = NULL;
    }
    note_release(&deque->bottom);
    atomic_store_explicit(&deque->bottom, bottom, memory_order_release);
}

/* Under the lock. An owner that is not the caller can do no more than add one call or take one
 * away, which it puts back, before it waits for the lock. */
static void queue_list_locked(struct deque *deque)
{
    claim_task *newest = atomic_load(&deque->newest);
    note_acquire(&deque->newest);
    const uint64_t count = count_listed(newest);
    if (count > 0)
        push_listed(deque, newest, count, make_room(deque, count));
}

static void forget_list(struct deque *deque)
{
    atomic_store_explicit(&deque->newest, NULL, memory_order_release);
}

void deque_queue_list(struct deque *deque)
{
    /* Nobody else queues the list of a fenced deque. */
    claim_task *newest = atomic_load(&deque->newest);
    if (is_fenced(deque) && newest != NULL && count_listed(newest) == 1 &&
        deque_bottom(deque) != deque->limit) {
        push_listed(deque, newest, 1, true);
        forget_list(deque);
        return;
    }
    pthread_mutex_lock(&deque->lock);
    queue_list_locked(deque);
    forget_list(deque);
    pthread_mutex_unlock(&deque->lock);
}

/* Under the lock. */
static void set_fenced(struct deque *deque)
{
    atomic_store_explicit(&deque->offered, 0, memory_order_relaxed);
    atomic_store(&deque->floor, DEQUE_FENCED);
}

/* Under the lock: offer the older half, or fence the deque if the floor is no longer `seen`. A
 * floor must not wrap, as the owner compares it plainly. */
static void set_floor(struct deque *deque, int64_t seen)
{
    const int32_t half = (deque_size(deque) + 1) / 2;
    const int64_t floor = (int64_t)atomic_load(&deque->top) + half;
    if (floor <= UINT32_MAX && atomic_compare_exchange_strong(&deque->floor, &seen, floor))
        atomic_store_explicit(&deque->offered, half, memory_order_relaxed);
    else
        set_fenced(deque);
}

void deque_split(struct deque *deque)
{
    pthread_mutex_lock(&deque->lock);
    set_floor(deque, DEQUE_FENCED);
    pthread_mutex_unlock(&deque->lock);
}

static void answer_locked(struct deque *deque)
{
    const int64_t floor = atomic_load(&deque->floor);
    if (floor > DEQUE_ASKED)
        set_floor(deque, floor);
    else if (floor == DEQUE_ASKED)
        set_fenced(deque);
}

void deque_answer(struct deque *deque)
{
    if (is_fenced(deque)) {
        deque_flush(deque);
        return;
    }
    pthread_mutex_lock(&deque->lock);
    queue_list_locked(deque);
    forget_list(deque);
    answer_locked(deque);
    pthread_mutex_unlock(&deque->lock);
}

static void spin_while_floor_is(const struct deque *deque, int64_t floor, int64_t longest_ns)
{
    for (const int64_t end = workers_spin ? clock_now_ns() + longest_ns : 0;
         deque_floor(deque) == floor && clock_now_ns() < end;)
        spin_pause();
}

void deque_demand_fences(struct deque *deque)
{
    deque_ask(deque);
    if (is_fenced(deque))
        return;
    spin_while_floor_is(deque, DEQUE_ASKED, THREAD_SWITCH_NS);
    if (is_fenced(deque))
        return;
    /* Under the lock the owner cannot answer and then split the deque again. */
    pthread_mutex_lock(&deque->lock);
    deque_ask(deque);
    if (!is_fenced(deque)) {
        remote_fence();
        queue_list_locked(deque);
        set_fenced(deque);
    }
    pthread_mutex_unlock(&deque->lock);
}

bool deque_pop_locked(struct deque *deque, uint32_t index, uint32_t mark)
{
    pthread_mutex_lock(&deque->lock);
    const bool stolen = (int32_t)(index - atomic_load(&deque->top)) < 0;
    if (stolen) {
        atomic_store(&deque->bottom, mark);
        atomic_store(&deque->top, mark);
        deque->limit = mark + capacity_of(deque);
    }
    answer_locked(deque);
    pthread_mutex_unlock(&deque->lock);
    return !stolen;
}

/* An owner that is slow to answer has tasks that are long enough to pay for fences. */
static void ask_for_more(struct deque *deque)
{
    int64_t floor = atomic_load(&deque->floor);
    if (floor >= 0)
        atomic_compare_exchange_strong(&deque->floor, &floor, DEQUE_WANTS_MORE);
    spin_while_floor_is(deque, DEQUE_WANTS_MORE, SHARING_COST_NS);
    if (!deque_is_split(deque))
        deque_demand_fences(deque);
}

static int32_t half_of(int32_t count)
{
    return count < 2 * MOST_STOLEN ? (count + 1) / 2 : MOST_STOLEN;
}

static int32_t count_accepted(const struct deque *deque, uint32_t top, int32_t most,
                              task_filter *accept, void *arg)
{
    note_acquire(&deque->bottom);
    int32_t count = 0;
    while (count < most && accept(deque_slot(deque, top + (uint32_t)count), arg))
        count++;
    return count;
}

/* The owner needs the lock for these tasks too. */
static enum deque_theft take_offered(struct deque *deque, task_filter *accept, void *arg)
{
    const uint32_t top = atomic_load(&deque->top);
    const int32_t offered = atomic_load(&deque->offered);
    const int32_t taken = count_accepted(deque, top, half_of(offered), accept, arg);
    atomic_store_explicit(&deque->top, top + (uint32_t)taken, memory_order_release);
    atomic_store_explicit(&deque->offered, offered - taken, memory_order_relaxed);
    return taken > 0 ? THEFT_TAKEN : THEFT_DECLINED;
}

static enum deque_theft take_fenced(struct deque *deque, task_filter *accept, void *arg)
{
    const int32_t reserved = half_of(deque_size(deque));
    if (reserved <= 0)
        return THEFT_BACKED_OFF;
    const uint32_t top = atomic_load(&deque->top);
    atomic_store(&deque->top, top + (uint32_t)reserved);
    const int32_t present = (int32_t)(atomic_load(&deque->bottom) - top);
    const int32_t taken =
        count_accepted(deque, top, present < reserved ? present : reserved, accept, arg);
    if (taken < reserved)
        atomic_store(&deque->top, top + (uint32_t)taken);
    return taken > 0 ? THEFT_TAKEN : present > 0 ? THEFT_DECLINED : THEFT_BACKED_OFF;
}

enum deque_theft deque_steal(struct deque *deque, task_filter *accept, void *arg)
{
    if (!deque_has_tasks(deque))
        return THEFT_NOTHING;
    if (!deque_has_offer(deque) && !is_fenced(deque)) {
        ask_for_more(deque);
        pthread_mutex_lock(&deque->lock); /* which the owner may still hold for its answer */
    } else if (pthread_mutex_trylock(&deque->lock) != 0) {
        return THEFT_NOTHING;
    }
    const enum deque_theft theft = deque_has_offer(deque) ? take_offered(deque, accept, arg)
                                   : is_fenced(deque)     ? take_fenced(deque, accept, arg)
                                                          : THEFT_BACKED_OFF;
    pthread_mutex_unlock(&deque->lock);
    return theft;
}
