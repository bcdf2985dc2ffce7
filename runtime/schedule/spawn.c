/* The slow paths of typed spawn and sync; <claims/spawn.h> has the fast ones.
 *
 * A task's `end` is the deque's bottom just after its push. The bottom never falls below that while
 * the task is queued or running, so a sync that finds them equal knows that the last entry is its
 * own. Whoever has run the task sets `end` to a value that no bottom has. */
#include "base/sanitizer.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/wait.h"
#include "runtime/schedule/wake.h"

#include <claims/spawn.h>

#define TASK_DONE (UINT64_C(1) << 32)
#define TASK_AWAITED (TASK_DONE + 1)
#define TASK_NOT_QUEUED (TASK_DONE + 2)

#define SAME_OFFSET(ours, our_field, theirs, their_field)                                          \
    _Static_assert(offsetof(struct ours, our_field) == offsetof(struct theirs, their_field),       \
                   "<claims/spawn.h> must mirror " #ours "." #our_field)

SAME_OFFSET(worker, deque.bottom, claim_private_worker, bottom);
SAME_OFFSET(worker, deque.limit, claim_private_worker, limit);
SAME_OFFSET(worker, deque.mask, claim_private_worker, mask);
SAME_OFFSET(worker, deque.tasks, claim_private_worker, entries);
SAME_OFFSET(worker, deque.floor, claim_private_worker, floor);
SAME_OFFSET(worker, scope, claim_private_worker, scope);
SAME_OFFSET(worker, notices, claim_private_worker, notices);
SAME_OFFSET(task, fn, claim_private_entry, run);
SAME_OFFSET(task, scope, claim_private_entry, scope);
SAME_OFFSET(task, size, claim_private_entry, size);
SAME_OFFSET(task, typed, claim_private_entry, typed);
SAME_OFFSET(task, pointer, claim_private_entry, task);
_Static_assert(sizeof(struct task) == sizeof(struct claim_private_entry), "one stride");
_Static_assert(sizeof(struct scope) == sizeof((claim_task){0}.marker), "room for a scope");
_Static_assert((unsigned)NOTICE_RECALLED == CLAIM_PRIVATE_RECALLED, "one bit");

static struct scope *marker_of(claim_task *task)
{
    return (struct scope *)task->marker;
}

void claim_private_spawn(claim_task *task, claim_fn *run)
{
    struct worker *self = this_worker;
    task->end = TASK_NOT_QUEUED; /* then the sync calls it */
    task->scope = self->scope;
    if (worker_place(self) == NULL || self->refused_finishes > 0)
        return;
    if (self->slot == NULL)
        worker_obey_notices(self);
    if (!deque_make_room(&self->deque))
        return;
    const uint32_t bottom = deque_bottom(&self->deque);
    task->end = bottom + 1;
    *deque_slot(&self->deque, bottom) =
        (struct task){.fn = run, .scope = self->scope, .typed = true, .pointer = task};
    note_release(&self->deque.bottom);
    if (!deque_push(&self->deque, bottom))
        activity_announce(self);
}

void claim_private_announce(void)
{
    activity_announce(this_worker);
}

/* The call runs in a finish, under a scope that lies in the task and counts nothing. By that
 * scope's address the spawner knows what it may steal back. */
void claim_private_run(claim_task *task, claim_fn *call)
{
    struct worker *self = this_worker;
    struct scope *outer = self->scope;
    const struct scope *outer_call = self->typed_call;
    self->typed_call = self->scope = marker_of(task);
    *self->scope = (struct scope){.parent = outer, .waiter = self};
    struct scope *finish = finish_open(self);
    if (finish == NULL)
        self->scope = outer;
    finish_call(self, call, task);
    const claim_status status = finish != NULL ? finish_close(self, finish) : CLAIM_OK;
    self->scope = outer;
    self->typed_call = outer_call;
    finish_report(status);

    /* The task may be gone as soon as it is done. */
    note_release(&task->end);
    uint64_t end = __atomic_load_n(&task->end, __ATOMIC_SEQ_CST);
    if (end != TASK_AWAITED && __atomic_compare_exchange_n(&task->end, &end, TASK_DONE, false,
                                                           __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return;
    struct worker *waiter = task->waiter;
    __atomic_store_n(&task->end, TASK_DONE, __ATOMIC_SEQ_CST);
    worker_wake(waiter);
}

static bool is_done(void *arg)
{
    const claim_task *task = arg;
    return __atomic_load_n(&task->end, __ATOMIC_SEQ_CST) == TASK_DONE;
}

static void await_thief(struct worker *self, claim_task *task)
{
    uint64_t end = __atomic_load_n(&task->end, __ATOMIC_SEQ_CST);
    task->waiter = self;
    if (end != TASK_DONE && __atomic_compare_exchange_n(&task->end, &end, TASK_AWAITED, false,
                                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        worker_wait(self, is_done, task, marker_of(task));
    note_acquire(&task->end);
}

bool claim_private_settle(claim_task *task)
{
    struct worker *self = this_worker;
    const uint32_t index = deque_bottom(&self->deque);
    if (!activity_pop_fenced(self, index, index + 1)) {
        await_thief(self, task);
        return false;
    }
    /* The entry is ours, so this is where a fenced deque has its boundary. */
    worker_pass_boundary(self);
    return true;
}

bool claim_private_sync(claim_task *task)
{
    struct worker *self = this_worker;
    const uint64_t end = __atomic_load_n(&task->end, __ATOMIC_SEQ_CST);
    if (end >= TASK_DONE) {
        note_acquire(&task->end);
        return end == TASK_NOT_QUEUED;
    }
    /* What was started since the spawn lies above it. Inside a finish that was begun since, leave
     * the task to a thief, as it is not that finish's. */
    struct scope *scope = self->scope;
    for (uint32_t bottom; scope == task->scope && !is_done(task) &&
                          (int32_t)((bottom = deque_bottom(&self->deque)) - (uint32_t)end) >= 0;) {
        worker_pass_boundary(self);
        if (!activity_pop(self, bottom - 1, bottom))
            break;
        if (bottom == end)
            return true;
        activity_run_popped(self, scope, bottom - 1);
    }
    await_thief(self, task);
    return false;
}
