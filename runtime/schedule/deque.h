/* A worker's spawned activities: the owner pushes and pops at the bottom without a lock, and
 * thieves take from the top under one. tests/models/deque.pml checks the protocol.
 *
 * Tasks are [top, bottom), in wrapping arithmetic. Each side first moves its own end and then reads
 * the other, both sequentially consistent, so at least one of them sees a clash over the last task.
 * A thief that sees it backs off; an owner that sees it takes the lock. */
#pragma once

#include "base/recycle.h"

#include <claims/types.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { TASK_BYTES = 96, MOST_STOLEN = 16 };

struct task {
    claim_fn *fn;
    struct scope *scope;
    size_t size; /* of `bytes`; 0 passes `pointer` instead */
    void *pointer;
    _Alignas(max_align_t) unsigned char bytes[TASK_BYTES];
};

struct deque {
    /* Written by the owner alone; `tasks` and `mask` under the lock. */
    _Alignas(CACHE_LINE) _Atomic uint32_t bottom;
    uint32_t limit; /* a push at this index must call deque_make_room() first */
    uint32_t mask;
    struct task *tasks;

    _Alignas(CACHE_LINE) _Atomic uint32_t top; /* written under the lock */
    pthread_mutex_t lock;
};

void deque_init(struct deque *deque);
bool deque_make_room(struct deque *deque);

/* Free the ring of an empty deque if it has grown large. */
void deque_trim(struct deque *deque);

/* The owner's index of the next push. */
static inline uint32_t deque_bottom(const struct deque *deque)
{
    return atomic_load_explicit(&deque->bottom, memory_order_relaxed);
}

/* A snapshot, which a clash can make negative. */
static inline int32_t deque_size(const struct deque *deque)
{
    return (int32_t)(atomic_load(&deque->bottom) - atomic_load(&deque->top));
}

/* Exact, at the price of the lock. */
bool deque_is_empty(struct deque *deque);

static inline struct task *deque_slot(const struct deque *deque, uint32_t index)
{
    return &deque->tasks[index & deque->mask];
}

/* Send the owner's next push through deque_make_room(). */
static inline void deque_interrupt_push(struct deque *deque)
{
    deque->limit = deque_bottom(deque);
}

/* Publish the task that the owner has written to the slot at `bottom`. Sequentially consistent,
 * because a look for sleeping cores follows. */
static inline void deque_push(struct deque *deque, uint32_t bottom)
{
    atomic_store(&deque->bottom, bottom + 1);
}

bool deque_settle_clash(struct deque *deque, uint32_t index, uint32_t mark);

/* Take the task at `index`, which is bottom - 1 and not below `mark`. If it was stolen then so was
 * all below it: the deque is left empty at `mark`, and each thief has finished its accounting. */
static inline bool deque_pop(struct deque *deque, uint32_t index, uint32_t mark)
{
    atomic_store(&deque->bottom, index);
    return __builtin_expect((int32_t)(index - atomic_load(&deque->top)) >= 0, true) ||
           deque_settle_clash(deque, index, mark);
}

enum deque_theft { THEFT_NOTHING, THEFT_TAKEN, THEFT_BACKED_OFF, THEFT_DECLINED };

/* Take up to half of the tasks, oldest first, while `accept` agrees; it runs under the lock. Any
 * result but the first may have hidden a task from another thread's deque_size(). */
enum deque_theft deque_steal(struct deque *deque,
                             bool (*accept)(const struct task *task, void *arg), void *arg);
