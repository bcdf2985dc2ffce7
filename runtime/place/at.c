/* at: activities at other places of the same claim. */
#include "runtime/place/at.h"

#include "net/host.h"
#include "runtime/place/remote_spawn.h"
#include "runtime/schedule/activity.h"

#include <claims/place.h>

/* With `waits`, the bytes come back to `result`. */
static claim_status go(const char *call, claim_place handle, const struct closure *closure,
                       bool waits, void *result)
{
    const struct worker *self = activity_worker(call);
    if (self == NULL || message_check(call, closure) != CLAIM_OK)
        return CLAIM_INVALID;
    const uint64_t claim_id = atomic_load(&atomic_load(&worker_place(self)->claim)->id);
    if (handle_host(handle.id) != host_self()) {
        const struct destination to = {handle, claim_id, ENTER_PLACE};
        return waits ? remote_call(to, closure, result) : remote_send(to, closure);
    }
    struct place *place = NULL;
    const claim_status status = place_enter_from(claim_id, handle, &place);
    if (status != CLAIM_OK)
        return status;
    return waits ? message_call(place, closure, result) : message_send(place, closure);
}

claim_status claim_at(claim_place place, claim_fn *fn, void *arg, size_t size)
{
    return go("claim_at", place, &(struct closure){fn, arg, size, NULL}, true, arg);
}

void claim_at_async(claim_place place, claim_fn *fn, const void *arg, size_t size)
{
    const struct place *here = worker_place(this_worker);
    if (here != NULL && place.id == place_handle(here).id && !place_is_closed(here))
        claim_async(fn, (void *)arg, size);
    else
        finish_report(
            go("claim_at_async", place, &(struct closure){fn, arg, size, NULL}, false, NULL));
}

void host_at_async(claim_place place, claim_fn *fn, const void *arg, size_t size)
{
    const struct closure closure = {fn, arg, size, NULL};
    if (handle_host(place.id) != host_self()) {
        finish_report(remote_send((struct destination){place, 0, ENTER_HELD}, &closure));
        return;
    }
    struct place *held = place_find(place);
    place_hold(held);
    finish_report(message_send(held, &closure));
}

claim_status claim_at_deep(claim_place place, claim_fn *fn, const void *object,
                           const claim_serializer *serializer)
{
    const struct closure closure = closure_deep(fn, object, serializer);
    return go("claim_at_deep", place, &closure, true, NULL);
}

void claim_at_async_deep(claim_place place, claim_fn *fn, const void *object,
                         const claim_serializer *serializer)
{
    const struct closure closure = closure_deep(fn, object, serializer);
    finish_report(go("claim_at_async_deep", place, &closure, false, NULL));
}

claim_place claim_here(void)
{
    const struct place *here = worker_place(this_worker);
    return here != NULL ? place_handle(here) : (claim_place){0};
}
