#include "runtime/schedule/scope.h"

#include "base/error.h"
#include "base/sanitizer.h"

#include <stdio.h>
#include <stdlib.h>

struct failure {
    claim_status status;
    char why[ERROR_CAPACITY];
};

struct scope root_scope = {.pending = 1};

static struct failure unrecorded = {CLAIM_NO_MEMORY,
                                    "an activity failed, and there is no memory to say why"};

static void failure_free(struct failure *failure)
{
    if (failure != &unrecorded)
        free(failure);
}

static void keep_first(struct scope *scope, struct failure *failure)
{
    struct failure *none = NULL;
    note_release(failure);
    if (scope == &root_scope)
        (void)fprintf(stderr, "claims: outside any finish: %s\n", failure->why);
    if (scope == &root_scope || !atomic_compare_exchange_strong(&scope->failure, &none, failure))
        failure_free(failure);
}

void scope_fail(struct scope *scope, claim_status status, const char *why)
{
    if (atomic_load(&scope->failure) != NULL)
        return;
    struct failure *failure = malloc(sizeof *failure);
    if (failure != NULL) {
        failure->status = status;
        (void)snprintf(failure->why, sizeof failure->why, "%s", why);
    }
    keep_first(scope, failure != NULL ? failure : &unrecorded);
}

claim_status scope_take_failure(struct scope *scope)
{
    struct failure *failure = atomic_exchange(&scope->failure, NULL);
    if (failure == NULL)
        return CLAIM_OK;
    note_acquire(failure);
    const claim_status status = FAIL(failure->status, "%s", failure->why);
    failure_free(failure);
    return status;
}

void scope_peek_failure(const struct scope *scope, claim_status *status, const char **why)
{
    const struct failure *failure = atomic_load(&scope->failure);
    if (failure == NULL)
        return;
    *status = failure->status;
    *why = failure->why;
}

bool scope_is_within(const struct scope *scope, const struct scope *ancestor)
{
    while (scope != NULL && scope != ancestor && scope->call != ancestor)
        scope = scope->parent;
    return scope != NULL;
}

bool scope_add_unless_ended(struct scope *scope)
{
    uint32_t pending = atomic_load(&scope->pending);
    while (pending > 0)
        if (atomic_compare_exchange_weak(&scope->pending, &pending, pending + 1))
            return true;
    return false;
}

void scope_pass_failure(struct scope *scope)
{
    keep_first(scope->parent, atomic_exchange(&scope->failure, NULL));
}
