/* The public calls that change a claim. From any other host they are sent to host 0. */
#include "base/error.h"
#include "claims/change.h"
#include "net/call.h"
#include "runtime/place/ancestry.h"
#include "runtime/schedule/yield.h"

#include <stdlib.h>

/* A claim_change pointer holds a handle and no address, so that a stale one can be refused. */
_Static_assert(sizeof(claim_change *) == sizeof(uint64_t), "Claims needs 64-bit pointers");

enum change_call_kind { STICKY, REQUEST, CONFIRM, CANCEL };

struct change_call {
    enum change_call_kind kind;
    uint64_t id; /* of the claim or the change; a request leaves its change's here */
    struct requester requester;
};

struct remote_change_call {
    struct change_call call;
    char want[];
};

static claim_status run_call(struct change_call *call, const claim_constraint *want)
{
    if (call->kind == CONFIRM || call->kind == CANCEL)
        return change_end(call->id, &call->requester, call->kind == CONFIRM);
    const struct change_request request = {.want = want,
                                           .requester = &call->requester,
                                           .sticky = call->kind == STICKY,
                                           .most_cores = CLAIM_ALL};
    return change_start((claim_t){call->id}, &request, request.sticky ? NULL : &call->id);
}

static claim_status run_remote_call(void *arg)
{
    struct remote_change_call *remote = arg;
    claim_constraint *want = remote->want[0] != '\0' ? claim_constraint_parse(remote->want) : NULL;
    const claim_status status = want == NULL && remote->want[0] != '\0'
                                    ? constraint_check(want)
                                    : run_call(&remote->call, want);
    claim_constraint_free(want);
    return status;
}

static claim_status send_call(struct change_call *call, const claim_constraint *want)
{
    const size_t length = want != NULL ? claim_constraint_print(want, NULL, 0) : 0;
    const size_t size = sizeof(struct remote_change_call) + length + 1;
    struct remote_change_call *remote = calloc(1, size);
    if (remote == NULL)
        return FAIL_NO_MEMORY("a request");
    memcpy(remote, call,
           offsetof(struct change_call, requester.ancestry) +
               ancestry_size(&call->requester.ancestry));
    if (want != NULL)
        claim_constraint_print(want, remote->want, length + 1);
    const claim_status status = host_run(0, run_remote_call, remote, size);
    call->id = remote->call.id;
    free(remote);
    return status;
}

static claim_status submit(enum change_call_kind kind, uint64_t *id, const claim_constraint *want)
{
    struct worker *self = this_worker;
    struct change_call call;
    call.kind = kind;
    call.id = *id;
    call.requester.host = host_self();
    call.requester.core =
        self->slot != NULL && claim_current().id == *id ? self->slot->core : NO_CORE;
    ancestry_of_caller(&call.requester.ancestry);
    const claim_status status = host_self() == 0 ? run_call(&call, want) : send_call(&call, want);
    *id = call.id;
    worker_yield(self); /* our own core may have gone */
    return status;
}

static bool has_nothing_to_do(claim_t handle, const claim_constraint *want)
{
    struct claim *claim = host_self() == 0 ? lock_claim(handle) : NULL;
    if (claim == NULL)
        return false;
    const bool settled = claim->coordinator.change.phase == CHANGE_NONE &&
                         !local_claim_turn_is_taken(&claim->local) &&
                         negotiate_is_settled(claim, want, true);
    unlock_claim(claim);
    return settled;
}

claim_status claim_reinvade(claim_t claim, const claim_constraint *want)
{
    if (want == NULL)
        return constraint_check(want);
    return has_nothing_to_do(claim, want) ? CLAIM_OK : submit(STICKY, &claim.id, want);
}

claim_status claim_reinvade_request(claim_t claim, const claim_constraint *want, claim_change **out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "claim_reinvade_request has nowhere to put the change");
    uint64_t id = claim.id;
    const claim_status status = want != NULL ? submit(REQUEST, &id, want) : constraint_check(want);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    *out = status == CLAIM_OK ? (claim_change *)(uintptr_t)id : NULL;
    return status;
}

claim_status claim_reinvade_confirm(claim_change *change)
{
    return submit(CONFIRM, &(uint64_t){(uintptr_t)change}, NULL);
}

claim_status claim_reinvade_cancel(claim_change *change)
{
    return submit(CANCEL, &(uint64_t){(uintptr_t)change}, NULL);
}

/* A callback that fails without a message must not be blamed for an earlier failure. */
static claim_status run_callback(claim_change_fn *fn, claim_change *change, void *arg)
{
    char earlier[ERROR_CAPACITY];
    error_save(earlier);
    error_record("it gave no reason");
    const claim_status status = fn(change, arg);
    if (status == CLAIM_OK)
        error_restore(earlier);
    return status;
}

claim_status claim_reinvade_with(claim_t claim, const claim_constraint *want, claim_change_fn *fn,
                                 void *arg)
{
    claim_change *change = NULL;
    claim_status status = claim_reinvade_request(claim, want, &change);
    if (status != CLAIM_OK)
        return status;
    if (fn != NULL && claim_change_arriving(change) + claim_change_leaving(change) > 0)
        status = run_callback(fn, change, arg);
    if (status == CLAIM_OK)
        return claim_reinvade_confirm(change);
    char why[ERROR_CAPACITY];
    error_save(why);
    claim_reinvade_cancel(change);
    return FAIL(status, "the change was cancelled, as its callback failed: %s", why);
}

struct look_up {
    uint64_t change_id;
    bool leaving;
    unsigned index, count;
    claim_place place;
};

static claim_status answer_look_up(void *arg)
{
    struct look_up *look = arg;
    struct claim *claim = lock_changing(look->change_id);
    if (claim == NULL)
        return CLAIM_INVALID;
    const struct change *change = &claim->coordinator.change;
    const struct id_list *list = look->leaving ? &change->leaving : &change->arriving;
    look->count = list->count;
    look->place.id = look->index < list->count ? list->ids[look->index] : 0;
    unlock_claim(claim);
    return CLAIM_OK;
}

static struct look_up look_up(const claim_change *change, bool leaving, unsigned index)
{
    struct look_up look = {.change_id = (uintptr_t)change, .leaving = leaving, .index = index};
    (void)host_call(0, answer_look_up, &look, sizeof look);
    return look;
}

unsigned claim_change_arriving(const claim_change *change)
{
    return look_up(change, false, 0).count;
}

unsigned claim_change_leaving(const claim_change *change)
{
    return look_up(change, true, 0).count;
}

claim_place claim_change_nth_arriving(const claim_change *change, unsigned index)
{
    return look_up(change, false, index).place;
}

claim_place claim_change_nth_leaving(const claim_change *change, unsigned index)
{
    return look_up(change, true, index).place;
}
