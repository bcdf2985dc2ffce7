/* The slow paths of typed spawn and sync; <claims/spawn.h> has the fast ones.
 *
 * A task comes here when it has to leave its worker's list for the deque. The bottom never falls
 * below its `end` while it is queued or running, so a sync that finds them equal knows that the
 * last entry is its own. */
#include "base/sanitizer.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/wait.h"
#include "runtime/schedule/wake.h"

#include <claims/spawn.h>

#define MIRRORED(ours, theirs)                                                                     \
    _Static_assert(offsetof(struct worker, ours) == offsetof(struct claim_private_worker, theirs), \
                   "<claims/spawn.h> must mirror " #ours)

MIRRORED(deque.newest, newest);
MIRRORED(deque.floor, floor);
MIRRORED(notices, notices);
_Static_assert((unsigned)NOTICE_RECALLED == CLAIM_PRIVATE_RECALLED, "one bit");

void claim_private_spawn(claim_task *task)
{
    struct worker *self = this_worker;
    if (UNLIKELY(worker_place(self) == NULL || self->refused_finishes > 0)) {
        /* The deque is fenced, so the list held nothing else. */
        atomic_store(&self->deque.newest, NULL);
        task->start = NULL;
        task->end = CALL_NOT_QUEUED;
        (void)worker_adopt(); /* so that threads do not fight over the list of `no_worker` */
        return;
    }
    if (UNLIKELY(self->slot == NULL))
        worker_obey_notices(self);
    activity_announce(self);
}

/* The call runs in a finish that names the task, so the spawner knows what it may steal back. */
void claim_private_run(claim_task *task, claim_fn *call)
{
    struct worker *self = this_worker;
    const claim_task *outer_call = self->typed_call;
    self->typed_call = task;
    struct scope *finish = finish_open(self);
    if (finish != NULL)
        finish->call = task;
    finish_call(self, call, task);
    if (finish != NULL) {
        finish_report(finish_close(self, finish));
        finish->call = NULL;
    }
    self->typed_call = outer_call;

    /* The task may be gone as soon as it is done. */
    note_release(&task->end);
    uint64_t end = __atomic_load_n(&task->end, __ATOMIC_SEQ_CST);
    if (end != CALL_AWAITED && __atomic_compare_exchange_n(&task->end, &end, CALL_DONE, false,
                                                           __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return;
    struct worker *waiter = task->waiter;
    __atomic_store_n(&task->end, CALL_DONE, __ATOMIC_SEQ_CST);
    worker_wake(waiter);
}

static bool is_done(void *arg)
{
    const claim_task *task = arg;
    return __atomic_load_n(&task->end, __ATOMIC_SEQ_CST) == CALL_DONE;
}

static void await_thief(struct worker *self, claim_task *task)
{
    uint64_t end = __atomic_load_n(&task->end, __ATOMIC_SEQ_CST);
    task->waiter = self;
    if (end != CALL_DONE && __atomic_compare_exchange_n(&task->end, &end, CALL_AWAITED, false,
                                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        worker_wait(self, is_done, task, (const struct scope *)task, 0);
    note_acquire(&task->end);
}

bool claim_private_sync(claim_task *task)
{
    struct worker *self = this_worker;
    /* In the child of a fork, nobody else is left to make the call. */
    if (UNLIKELY(worker_place(self) == NULL))
        return task->start != NULL || !is_done(task);
    deque_flush(&self->deque);
    const uint64_t end = __atomic_load_n(&task->end, __ATOMIC_SEQ_CST);
    if (end >= CALL_DONE) {
        note_acquire(&task->end);
        return end == CALL_NOT_QUEUED;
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
