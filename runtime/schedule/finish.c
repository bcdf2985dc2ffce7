#include "runtime/schedule/finish.h"

#include "base/error.h"
#include "base/sanitizer.h"
#include "runtime/schedule/wait.h"

#include <claims/activity.h>
#include <stdlib.h>

static FAST_PATH struct scope *open_next(struct worker *self, const void *token)
{
    struct scope *finish = self->next_finish;
    self->next_finish = finish->inner;
    finish->parent = self->scope;
    finish->mark = deque_bottom(&self->deque);
    finish->token = token;
    self->scope = finish;
    return finish;
}

/* Finishes are the worker's and not the caller's, so that one left open by an early return can
 * still be waited for. */
static SLOW_PATH bool add_finish(struct worker *self)
{
    struct scope *finish =
        self->refused_finishes == 0 ? aligned_alloc(CACHE_LINE, sizeof *finish) : NULL;
    if (finish == NULL) {
        error_record("there is no memory for a finish");
        return false;
    }
    *finish = (struct scope){.waiter = self};
    self->close_finish = finish_close;
    if (self->last_finish != NULL)
        self->last_finish->inner = finish;
    self->next_finish = self->last_finish = finish;
    return true;
}

struct scope *finish_open(struct worker *self)
{
    deque_flush(&self->deque);
    return self->next_finish != NULL || add_finish(self) ? open_next(self, NULL) : NULL;
}

static SLOW_PATH void begin_slowly(claim_scope *scope)
{
    if (scope == NULL) {
        finish_report(FAIL(CLAIM_INVALID, "claim_finish_begin was given no scope"));
        return;
    }
    struct worker *self = worker_adopt();
    if (self == NULL)
        return;
    deque_flush(&self->deque);
    if (self->next_finish != NULL || add_finish(self)) {
        open_next(self, scope);
    } else {
        deque_make_fenced(&self->deque);
        self->refused_finishes++;
        deque_interrupt_push(&self->deque);
    }
}

HOT_ENTRY void claim_finish_begin(claim_scope *scope)
{
    struct worker *self = this_worker;
    if (UNLIKELY(self->next_finish == NULL || scope == NULL) || deque_has_list(&self->deque))
        begin_slowly(scope);
    else
        open_next(self, scope);
}

static bool has_no_pending(void *arg)
{
    const struct scope *finish = arg;
    return atomic_load(&finish->pending) == 0;
}

static FAST_PATH claim_status close_innermost(struct worker *self, struct scope *finish)
{
    finish->token = NULL;
    activity_drain(self, finish, finish->mark);
    if (UNLIKELY(!has_no_pending(finish)))
        worker_wait(self, has_no_pending, finish, finish, 0);
    note_acquire(finish);
    self->scope = finish->parent;
    self->next_finish = finish;
    if (UNLIKELY(atomic_load_explicit(&finish->failure, memory_order_relaxed) != NULL))
        return scope_take_failure(finish);
    return CLAIM_OK;
}

claim_status finish_close(struct worker *self, struct scope *finish)
{
    return close_innermost(self, finish);
}

static bool is_open_as(const struct worker *self, const struct scope *finish, const void *token)
{
    return finish->waiter == self && finish->token == token && token != NULL;
}

static SLOW_PATH claim_status end_slowly(struct worker *self, const claim_scope *scope)
{
    if (self->refused_finishes > 0) {
        self->refused_finishes--;
        return FAIL_NO_MEMORY("a finish");
    }
    struct scope *finish = self->scope;
    while (finish->waiter == self && finish->token != NULL && finish->token != scope)
        finish = finish->parent;
    if (!is_open_as(self, finish, scope))
        return FAIL(CLAIM_INVALID, "claim_finish_end was given a scope that this activity has not "
                                   "begun, or has already ended");
    scope_fail(finish, CLAIM_INVALID, "a finish was ended while one inside it was still open");
    activity_close_abandoned(self, finish);
    return finish_close(self, finish);
}

HOT_ENTRY claim_status claim_finish_end(claim_scope *scope)
{
    struct worker *self = this_worker;
    struct scope *finish = self->scope;
    if (UNLIKELY(!is_open_as(self, finish, scope)))
        return end_slowly(self, scope);
    return close_innermost(self, finish);
}

bool claim_has_failed(void)
{
    return atomic_load(&this_worker->scope->failure) != NULL;
}
