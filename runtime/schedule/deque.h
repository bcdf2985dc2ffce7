/* A worker's spawned activities: the owner pushes and pops at the bottom without a lock, and
 * thieves take from the top under one. tests/models/deque.pml checks the protocol.
 *
 * Tasks are [top, bottom), in wrapping arithmetic. While the deque is FENCED, each side first moves
 * its own end and then reads the other, both sequentially consistent, so at least one of them sees
 * a clash over the last task. A thief that sees it backs off; an owner that sees it takes the lock.
 *
 * An owner that pops many short tasks makes its deque PRIVATE. Then no thief takes anything, and
 * the owner needs no fence: it stores `bottom` and reads `floor`. Anyone may ask for fences again
 * by raising `floor`. The owner answers in its next push or pop, or else the asker runs a remote
 * fence, after which the owner has either published its store or will see the question. */
#pragma once

#include "base/recycle.h"

#include <claims/types.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { TASK_BYTES = 96, MOST_STOLEN = 16 };

/* Values of `floor` that no index reaches. */
#define DEQUE_ASKED (UINT64_C(1) << 32)
#define DEQUE_FENCED (DEQUE_ASKED + 1)

/* <claims/spawn.h> mirrors both structs. */
struct task {
    claim_fn *fn;
    struct scope *scope;
    uint32_t size;  /* of `bytes`; 0 passes `pointer` instead */
    uint32_t typed; /* a typed spawn, whose spawner will wait for it alone */
    void *pointer;
    _Alignas(max_align_t) unsigned char bytes[TASK_BYTES];
};

struct deque {
    /* Written by the owner alone; `tasks` and `mask` under the lock. */
    _Alignas(CACHE_LINE) _Atomic uint32_t bottom;
    uint32_t limit; /* a push at this index must call deque_make_room() first */
    uint32_t mask;
    struct task *tasks;

    _Atomic uint64_t floor; /* a copy of `top` while private; it becomes one under the lock */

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

static inline bool deque_is_private(const struct deque *deque)
{
    return atomic_load_explicit(&deque->floor, memory_order_relaxed) < DEQUE_ASKED;
}

/* For the owner. Sequentially consistent, as it must then look whether anyone has a reason to ask.
 */
void deque_make_private(struct deque *deque);

/* For the owner: answer a question, or save others from asking. */
static inline void deque_make_fenced(struct deque *deque)
{
    if (atomic_load_explicit(&deque->floor, memory_order_relaxed) != DEQUE_FENCED)
        atomic_store(&deque->floor, DEQUE_FENCED);
}

/* For anyone: make the owner's next push or pop take its slow path. */
static inline void deque_ask(struct deque *deque)
{
    uint64_t floor = atomic_load(&deque->floor);
    while (floor < DEQUE_ASKED && !atomic_compare_exchange_weak(&deque->floor, &floor, DEQUE_ASKED))
        continue;
}

/* For anyone: return once the deque has been fenced, whether or not its owner calls again. */
void deque_demand_fences(struct deque *deque);

/* True if the deque was private throughout, and `end` is above its top. */
static inline bool deque_move_bottom(struct deque *deque, uint32_t bottom, uint32_t end)
{
    atomic_store_explicit(&deque->bottom, bottom, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst); /* a remote fence makes it a real one */
    return __builtin_expect(end > atomic_load_explicit(&deque->floor, memory_order_relaxed), true);
}

/* Publish the task that the owner has written to the slot at `bottom`. If false, deque_fence() and
 * a look for sleeping cores must follow. */
static inline bool deque_push(struct deque *deque, uint32_t bottom)
{
    return deque_move_bottom(deque, bottom + 1, bottom + 1);
}

/* Order the owner's last move of `bottom` before what it reads next. */
static inline void deque_fence(struct deque *deque)
{
    deque_make_fenced(deque);
    atomic_store(&deque->bottom, deque_bottom(deque));
}

/* Take the task at `index`, which is bottom - 1. If false, deque_pop_fenced() must follow. */
static inline bool deque_pop(struct deque *deque, uint32_t index)
{
    return deque_move_bottom(deque, index, index + 1);
}

bool deque_settle_clash(struct deque *deque, uint32_t index, uint32_t mark);

/* If the task was stolen then so was all below it: the deque is left empty at `mark`, and each
 * thief has finished its accounting. */
static inline bool deque_pop_fenced(struct deque *deque, uint32_t index, uint32_t mark)
{
    deque_fence(deque);
    return __builtin_expect((int32_t)(index - atomic_load(&deque->top)) >= 0, true) ||
           deque_settle_clash(deque, index, mark);
}

enum deque_theft { THEFT_NOTHING, THEFT_TAKEN, THEFT_BACKED_OFF, THEFT_DECLINED };

/* Take up to half of the tasks, oldest first, while `accept` agrees; it runs under the lock. Any
 * result but the first may have hidden a task from another thread's deque_size(). */
enum deque_theft deque_steal(struct deque *deque,
                             bool (*accept)(const struct task *task, void *arg), void *arg);
