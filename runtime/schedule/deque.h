/* A worker's spawned activities: the owner pushes and pops at the bottom without a lock, and
 * thieves take from the top under one. tests/models/deque.pml checks the protocol.
 *
 * Tasks are [top, bottom), in wrapping arithmetic. While the deque is FENCED, each side first moves
 * its own end and then reads the other, both sequentially consistent, so at least one of them sees
 * a clash over the last task. A thief that sees it backs off; an owner that sees it takes the lock.
 *
 * An owner that pops many short tasks SPLITS its deque at `floor`. Thieves then take only what is
 * below that, and the owner pops those tasks under the lock. The rest is private, and needs no
 * fence: the owner stores `bottom` and reads `floor`. Typed spawns are private too. They wait in a
 * list, logically above the bottom, which is queued before anything else touches the deque or the
 * owner changes scope. tests/models/private_deque.pml checks this part.
 *
 * Others ask by making `floor` negative, and the owner answers in its next push or pop: with a new
 * split to a thief that WANTS_MORE, and with fences once it is ASKED. Or else the asker runs a
 * remote fence, after which the owner has either published its store or will see the question. */
#pragma once

#include "base/recycle.h"

#include <claims/spawn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { TASK_BYTES = 96, MOST_STOLEN = 16 };

/* Values of `floor` that are no index. Only the owner raises it, under the lock. */
enum { DEQUE_WANTS_MORE = -1, DEQUE_ASKED = -2, DEQUE_FENCED = -3 };

/* A typed spawn that has left the list has no `start`. Its `end` is the deque's bottom just after
 * its push, or one of these. */
#define CALL_DONE (UINT64_C(1) << 32)
#define CALL_AWAITED (CALL_DONE + 1)
#define CALL_NOT_QUEUED (CALL_DONE + 2) /* so its sync makes the call */

struct task {
    claim_fn *fn;
    struct scope *scope;
    uint32_t size;   /* of `bytes`; 0 passes `pointer` instead */
    uint32_t single; /* a thief takes no other task with it */
    void *pointer;
    _Alignas(max_align_t) unsigned char bytes[TASK_BYTES];
};

struct deque {
    /* <claims/spawn.h> mirrors these two. */
    _Alignas(CACHE_LINE) claim_task *_Atomic newest; /* written by the owner alone */
    _Atomic int64_t floor;

    /* Written by the owner, or by whoever queues its list. */
    _Atomic uint32_t bottom;
    uint32_t limit; /* a push at this index must call deque_make_room() first */

    /* Written under the lock, and seldom. */
    _Alignas(CACHE_LINE) struct task *tasks;
    uint32_t mask;
    struct scope *const *scope; /* the owner's, which is that of all in the list */

    /* Written under the lock. A thief that takes what is offered disturbs none of the above. */
    _Alignas(CACHE_LINE) _Atomic uint32_t top;
    _Atomic int32_t offered; /* what is left below the last floor; 0 while fenced */
    pthread_mutex_t lock;
};

void deque_init(struct deque *deque, struct scope *const *scope);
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

static inline bool deque_has_offer(const struct deque *deque)
{
    return atomic_load(&deque->offered) > 0;
}

/* A snapshot. A fenced deque's list is queued already, or about to be announced. */
static inline bool deque_has_tasks(const struct deque *deque)
{
    return deque_has_offer(deque) ||
           (atomic_load(&deque->newest) != NULL && atomic_load(&deque->floor) != DEQUE_FENCED) ||
           deque_size(deque) > 0;
}

/* Exact for a fenced deque, at the price of the lock. */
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

static inline int64_t deque_floor(const struct deque *deque)
{
    return atomic_load_explicit(&deque->floor, memory_order_acquire);
}

static inline bool deque_is_split(const struct deque *deque)
{
    return deque_floor(deque) >= 0;
}

/* For the owner. If true, it must call deque_queue_list() before it pushes, pops, reads the bottom
 * or changes scope. */
static inline bool deque_has_list(const struct deque *deque)
{
    return __builtin_expect(atomic_load_explicit(&deque->newest, memory_order_relaxed) != NULL, 0);
}

void deque_queue_list(struct deque *deque);

static inline void deque_flush(struct deque *deque)
{
    if (deque_has_list(deque))
        deque_queue_list(deque);
}

/* For the owner. Sequentially consistent, as it must then look whether anyone has a reason to ask.
 */
void deque_split(struct deque *deque);

/* For the owner: queue the list, and give an asker what it wants. */
void deque_answer(struct deque *deque);

/* For anyone: make the owner's next push or pop fence the deque. */
static inline void deque_ask(struct deque *deque)
{
    int64_t floor = atomic_load(&deque->floor);
    while (floor > DEQUE_ASKED && !atomic_compare_exchange_weak(&deque->floor, &floor, DEQUE_ASKED))
        continue;
}

/* For the owner: save others from asking. */
static inline void deque_make_fenced(struct deque *deque)
{
    if (deque_floor(deque) != DEQUE_FENCED || deque_has_list(deque)) {
        deque_ask(deque);
        deque_answer(deque);
    }
}

/* For anyone: return once the deque has been fenced, whether or not its owner calls again. */
void deque_demand_fences(struct deque *deque);

/* True if the task before `end` was private throughout. */
static inline bool deque_move_bottom(struct deque *deque, uint32_t bottom, uint32_t end)
{
    atomic_store_explicit(&deque->bottom, bottom, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst); /* a remote fence makes it a real one */
    const int64_t floor = atomic_load_explicit(&deque->floor, memory_order_relaxed);
    return __builtin_expect(end > (uint64_t)floor, true);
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
    if (deque_floor(deque) != DEQUE_FENCED || deque_has_list(deque))
        deque_answer(deque);
    atomic_store(&deque->bottom, deque_bottom(deque));
}

/* Take the task at `index`, which is bottom - 1. If false, deque_pop_fenced() must follow. */
static inline bool deque_pop(struct deque *deque, uint32_t index)
{
    return deque_move_bottom(deque, index, index + 1);
}

bool deque_pop_locked(struct deque *deque, uint32_t index, uint32_t mark);

/* If the task was stolen then so was all below it: the deque is left empty at `mark`, and each
 * thief has finished its accounting. */
static inline bool deque_pop_fenced(struct deque *deque, uint32_t index, uint32_t mark)
{
    if (deque_floor(deque) == DEQUE_FENCED) {
        atomic_store(&deque->bottom, index);
        if (__builtin_expect((int32_t)(index - atomic_load(&deque->top)) >= 0, true))
            return true;
    }
    return deque_pop_locked(deque, index, mark);
}

typedef bool task_filter(const struct task *task, void *arg);

enum deque_theft { THEFT_NOTHING, THEFT_TAKEN, THEFT_BACKED_OFF, THEFT_DECLINED };

/* Take up to half of the tasks, oldest first, while `accept` agrees; it runs under the lock. Any
 * result but the first may have hidden a task from another thread's deque_size(). */
enum deque_theft deque_steal(struct deque *deque, task_filter *accept, void *arg);
