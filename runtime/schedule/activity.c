#include "runtime/schedule/activity.h"

#include "base/error.h"
#include "base/sanitizer.h"
#include "os-shim/sleep.h"
#include "runtime/observe/observe.h"
#include "runtime/schedule/queues.h"
#include "runtime/schedule/remote_fence.h"
#include "runtime/schedule/timing.h"
#include "runtime/schedule/wake.h"

#include <claims/activity.h>
#include <stdlib.h>

/* With the task's other fields, one cache line. */
enum { SMALL_CLOSURE = 32 };

/* This many fences cost about as much as one question and its answer. */
enum { STREAK_POPS = 64 };

void finish_report(claim_status status)
{
    if (status != CLAIM_OK)
        scope_fail(this_worker->scope, status, claim_error());
}

struct worker *activity_worker(const char *call)
{
    struct worker *self = this_worker;
    if (worker_place(self) != NULL) {
        if (UNLIKELY(self->slot == NULL))
            worker_obey_notices(self);
        return self;
    }
    error_record("%s was called outside any claim; use claim_main or claim_infect to enter one",
                 call);
    return NULL;
}

claim_status closure_check(const char *call, claim_fn *fn, const void *arg, size_t size)
{
    if (fn == NULL)
        return FAIL(CLAIM_INVALID, "%s was given no function", call);
    if (arg == NULL && size > 0)
        return FAIL(CLAIM_INVALID, "%s was given a closure of %zu bytes at NULL", call, size);
    if (size > PTRDIFF_MAX / 2)
        return FAIL(CLAIM_INVALID, "%s was given a closure of %zu bytes", call, size);
    return CLAIM_OK;
}

void claim_fail(claim_status status, const char *why)
{
    if (status != CLAIM_OK)
        finish_report(FAIL(status, "%s", why != NULL ? why : "an activity failed"));
}

/* The closure was most likely just written field by field. A load that spans two such stores stalls
 * until they retire, which costs more than the rest of a spawn. So copy small closures four bytes
 * at a time. */
static FAST_PATH void copy_fresh(unsigned char *to, const unsigned char *from, size_t size)
{
    if (size > SMALL_CLOSURE || size % 4 != 0) {
        memcpy(to, from, size);
        return;
    }
#pragma GCC unroll 8
    for (size_t at = 0; at < SMALL_CLOSURE; at += 4) {
        if (at >= size)
            break;
        memcpy(to + at, from + at, 4);
    }
}

static SLOW_PATH void notify_thieves(struct worker *self)
{
    if (atomic_load(&self->wanted) == &always_set)
        detached_deque_add(self);
    else
        scheduler_wake_one(self->scheduler);
}

__attribute__((noinline)) void activity_announce(struct worker *self)
{
    deque_fence(&self->deque);
    if (UNLIKELY(atomic_load(atomic_load(&self->wanted)) != 0))
        notify_thieves(self);
}

static bool needs_fences(const struct worker *self)
{
    return self->slot == NULL || self->refused_finishes > 0 ||
           atomic_load(atomic_load(&self->wanted)) != 0 || worker_has_arrivals(self);
}

/* A split deque looks neither for sleeping cores nor for arrivals. Whoever brings either about then
 * asks the split deques, so we look once more after ours has become one. */
static SLOW_PATH void end_streak(struct worker *self)
{
    const int64_t now = clock_now_ns();
    const bool pays = now - self->streak_began < (int64_t)STREAK_POPS * SHORT_TASK_NS;
    self->fenced_pops = 0;
    self->streak_began = now;
    if (!pays || deque_floor(&self->deque) != DEQUE_FENCED || needs_fences(self) ||
        !remote_fence_is_ready())
        return;
    deque_split(&self->deque);
    if (!atomic_load(&self->scheduler->has_split_deques))
        atomic_store(&self->scheduler->has_split_deques, true);
    if (needs_fences(self))
        deque_make_fenced(&self->deque);
}

__attribute__((noinline)) bool activity_pop_fenced(struct worker *self, uint32_t index,
                                                   uint32_t mark)
{
    if (!deque_pop_fenced(&self->deque, index, mark))
        return false;
    if (UNLIKELY(++self->fenced_pops == STREAK_POPS))
        end_streak(self);
    return true;
}

/* Apart, so that a push needs no stack frame. */
static SLOW_PATH void publish_noted(struct worker *self, uint32_t bottom)
{
    note_release(&self->deque.bottom);
    if (!deque_push(&self->deque, bottom))
        activity_announce(self);
}

static FAST_PATH void push(struct worker *self, claim_fn *fn, void *arg, size_t size, bool single)
{
    const uint32_t bottom = deque_bottom(&self->deque);
    struct task *task = deque_slot(&self->deque, bottom);
    task->fn = fn;
    task->scope = self->scope;
    task->size = (uint32_t)size;
    task->single = single;
    task->pointer = arg;
    if (size > 0)
        copy_fresh(task->bytes, arg, size);
    if (program_alone_has_tsan())
        publish_noted(self, bottom);
    else if (!deque_push(&self->deque, bottom))
        activity_announce(self);
}

/* A closure too large for a task. */
struct boxed_closure {
    claim_fn *fn;
    _Alignas(max_align_t) unsigned char bytes[];
};

static void run_box(void *arg)
{
    struct boxed_closure *box = arg;
    ACTIVITY_NAME(run_box, box->fn);
    box->fn(box->bytes);
    free(box);
}

static SLOW_PATH claim_status push_checked(claim_fn *fn, void *arg, size_t size)
{
    struct worker *self = activity_worker("claim_async");
    if (self == NULL || closure_check("claim_async", fn, arg, size) != CLAIM_OK)
        return CLAIM_INVALID;
    deque_flush(&self->deque);
    if (self->refused_finishes > 0 ||
        (deque_bottom(&self->deque) == self->deque.limit && !deque_make_room(&self->deque)))
        return FAIL_NO_MEMORY("another activity");
    if (size <= TASK_BYTES) {
        push(self, fn, arg, size, false);
        return CLAIM_OK;
    }
    struct boxed_closure *box = malloc(sizeof *box + size);
    if (box == NULL)
        return FAIL_NO_MEMORY("a copy of the closure");
    box->fn = fn;
    memcpy(box->bytes, arg, size);
    push(self, run_box, box, 0, false);
    return CLAIM_OK; // NOLINT(clang-analyzer-unix.Malloc): run_box frees it
}

static SLOW_PATH void async_slowly(claim_fn *fn, void *arg, size_t size)
{
    finish_report(push_checked(fn, arg, size));
}

static __attribute__((noinline)) void async_copying(claim_fn *fn, void *arg, size_t size)
{
    if (UNLIKELY(size > TASK_BYTES || arg == NULL))
        async_slowly(fn, arg, size);
    else
        push(this_worker, fn, arg, size, false);
}

static FAST_PATH bool may_push(const struct worker *self)
{
    return !deque_has_list(&self->deque) && deque_bottom(&self->deque) != self->deque.limit;
}

void activity_spawn_half(struct worker *self, claim_fn *fn, void *arg, size_t size)
{
    if (LIKELY(may_push(self)))
        push(self, fn, arg, size, true);
    else
        async_slowly(fn, arg, size);
}

/* Every call is a tail call, so the common case needs no stack frame. */
HOT_ENTRY void claim_async(claim_fn *fn, void *arg, size_t size)
{
    struct worker *self = this_worker;
    if (UNLIKELY(!may_push(self) || fn == NULL))
        async_slowly(fn, arg, size);
    else if (LIKELY(size == 0))
        push(self, fn, arg, 0, false);
    else
        async_copying(fn, arg, size);
}

SLOW_PATH void activity_close_abandoned(struct worker *self, struct scope *scope)
{
    /* In the child of a fork, the frames below would run or wait for the parent's activities. */
    if (this_worker != self)
        pthread_exit(NULL);
    scope_fail(scope, CLAIM_INVALID,
               "an activity returned between claim_finish_begin and claim_finish_end");
    while (self->scope != scope)
        (void)self->close_finish(self, self->scope);
}

SLOW_PATH void activity_clean_up(struct worker *self, struct scope *scope)
{
    if (self->scope != scope)
        activity_close_abandoned(self, scope);
    if (self->cleanup_activity == scope)
        self->cleanup();
}

/* The task's own spawns overwrite its entry in the deque, so it runs on a copy of the closure. */
__attribute__((noinline)) void activity_run_on_copy(const struct task *task)
{
    _Alignas(max_align_t) unsigned char bytes[TASK_BYTES];
    memcpy(bytes, task->bytes, SMALL_CLOSURE);
    if (UNLIKELY(task->size > SMALL_CLOSURE))
        memcpy(bytes + SMALL_CLOSURE, task->bytes + SMALL_CLOSURE, TASK_BYTES - SMALL_CLOSURE);
    task->fn(bytes);
}

void finish_call(struct worker *self, claim_fn *fn, void *arg)
{
    struct scope *scope = self->scope;
    fn(arg);
    if (activity_needs_cleanup(self, scope))
        activity_clean_up(self, scope);
}

void finish_run_counted(struct worker *self, struct scope *scope, struct place *place, claim_fn *fn,
                        void *arg)
{
    struct scope *outer_scope = self->scope;
    struct place *outer_place = worker_place(self);
    deque_flush(&self->deque);
    const uint32_t mark = deque_bottom(&self->deque);
    const uintptr_t outer_function = self->function;
    self->function = (uintptr_t)fn;
    self->scope = scope;
    atomic_store_explicit(&self->place, place, memory_order_release);
    if (UNLIKELY(place != self->scheduler->place))
        worker_check_scheduler(self);

    const struct observed_span span =
        observe_begin(SPAN_ACTIVITY, self->slot != NULL ? self->slot->core : SAME_CORE);
    fn(arg);
    if (activity_needs_cleanup(self, scope)) {
        if (this_worker != self && scope == self->entry_scope && self->scope != scope)
            return;
        activity_clean_up(self, scope);
    }
    activity_drain(self, scope, mark);
    if (UNLIKELY(self->slot == NULL))
        worker_obey_notices(self);

    observe_end(&span);
    self->function = outer_function;
    self->scope = outer_scope;
    atomic_store_explicit(&self->place, outer_place, memory_order_release);
    scope_leave(scope);
}

/* It is the scope that the activity started in. Only the finishes that it has begun and is not yet
 * waiting for have a token. */
const void *activity_id(void)
{
    const struct worker *self = this_worker;
    const struct scope *scope = self->scope;
    while (scope->waiter == self && scope->token != NULL)
        scope = scope->parent;
    return worker_place(self) != NULL ? scope : NULL;
}

void activity_on_end(const void *activity, void (*cleanup)(void))
{
    if (this_worker == &no_worker)
        return;
    this_worker->cleanup_activity = activity;
    this_worker->cleanup = cleanup;
}

void claim_yield(void)
{
    worker_pass_boundary(this_worker);
}
