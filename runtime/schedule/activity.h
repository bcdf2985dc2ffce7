/* Spawning and running activities. */
#pragma once

#include "runtime/schedule/fairness.h"
#include "runtime/schedule/message.h"

#include <claims/activity.h>

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SLOW_PATH __attribute__((noinline, cold))
#define FAST_PATH __attribute__((always_inline)) inline
#define HOT_ENTRY __attribute__((hot, aligned(CACHE_LINE)))

/* Call `fn` inside the current scope, and end any finish that it leaves open. */
void finish_call(struct worker *self, claim_fn *fn, void *arg);

/* Run an activity that holds a count of `scope`, then what it left in the deque, and give the
 * count up. */
void finish_run_counted(struct worker *self, struct scope *scope, struct place *place, claim_fn *fn,
                        void *arg);

/* For `claims dump`: if the thread was given `wrapper`, name it by the function that is inside. */
#define ACTIVITY_NAME(wrapper, inside)                                                             \
    activity_rename(this_worker, (uintptr_t)(wrapper), (uintptr_t)(inside))

static inline void activity_rename(struct worker *self, uintptr_t wrapper, uintptr_t inside)
{
    if (self->function == wrapper)
        self->function = inside;
}

/* For calls that return nothing: pass the failure in claim_error() to the enclosing finish. */
void finish_report(claim_status status);

/* The calling worker if it runs an activity; otherwise NULL, with an error message about `call`. */
struct worker *activity_worker(const char *call);

/* Tells the running activity from the others on its thread's stack. NULL outside any claim. */
const void *activity_id(void);

/* Call `cleanup` as the last act of `activity`, which is on this thread's stack. A thread has one
 * such request, which stands until the next; NULL is no activity. */
void activity_on_end(const void *activity, void (*cleanup)(void));

/* CLAIM_INVALID, with an error message about `call`, unless this is a closure. */
claim_status closure_check(const char *call, claim_fn *fn, const void *arg, size_t size);

static inline void message_run(struct worker *self, struct message *message)
{
    finish_run_counted(self, &message->scope, message->place, message->fn, message->arg);
}

/* Fail `scope`, and end the finishes that an activity has left open inside it. */
SLOW_PATH void activity_close_abandoned(struct worker *self, struct scope *scope);

/* Whether the activity that has just returned in `scope` leaves anything to clean up. */
static FAST_PATH bool activity_needs_cleanup(const struct worker *self, const struct scope *scope)
{
    return UNLIKELY(self->scope != scope) || UNLIKELY(self->cleanup_activity == scope);
}

SLOW_PATH void activity_clean_up(struct worker *self, struct scope *scope);

void activity_run_on_copy(const struct task *task);

/* claim_async() for about half of the caller's work, so that a thief takes nothing else with it.
 * `size` is at most TASK_BYTES. */
void activity_spawn_half(struct worker *self, claim_fn *fn, void *arg, size_t size);

/* What must follow a deque_push() that returned false. */
void activity_announce(struct worker *self);

/* deque_pop_fenced(), which splits the deque if that would pay. */
bool activity_pop_fenced(struct worker *self, uint32_t index, uint32_t mark);

static FAST_PATH bool activity_pop(struct worker *self, uint32_t index, uint32_t mark)
{
    return deque_pop(&self->deque, index) || activity_pop_fenced(self, index, mark);
}

static FAST_PATH void activity_run_popped(struct worker *self, struct scope *scope, uint32_t index)
{
    const struct task *task = deque_slot(&self->deque, index);
    if (LIKELY(task->size == 0))
        task->fn(task->pointer);
    else
        activity_run_on_copy(task);
    if (activity_needs_cleanup(self, scope))
        activity_clean_up(self, scope);
}

/* Run the tasks above `mark` that are not stolen. They all belong to `scope`. */
static FAST_PATH void activity_drain(struct worker *self, struct scope *scope, uint32_t mark)
{
    deque_flush(&self->deque);
    for (uint32_t bottom; (bottom = deque_bottom(&self->deque)) != mark;) {
        worker_pass_boundary(self);
        if (!activity_pop(self, bottom - 1, mark))
            return;
        activity_run_popped(self, scope, bottom - 1);
    }
}
