/* at: activities at other places of the same claim. */
#include "base/error.h"
#include "runtime/finish.h"
#include "runtime/message.h"
#include "runtime/place.h"

#include <claims/place.h>

static claim_status enter(const char *call, claim_place handle, const struct closure *closure,
                          struct place **out)
{
    const struct worker *self = activity_worker(call);
    if (self == NULL || message_check(call, closure) != CLAIM_OK)
        return CLAIM_INVALID;
    struct place *place = place_find(handle);
    if (place == NULL)
        return CLAIM_NO_SUCH_PLACE;
    if (atomic_load(&place->group) != atomic_load(&worker_place(self)->group))
        return FAIL(CLAIM_NO_SUCH_PLACE,
                    "the place belongs to another claim; use claim_infect to enter that claim");
    if (!place_enter(place, handle.id))
        return FAIL(CLAIM_NO_SUCH_PLACE, "the place is leaving its claim");
    *out = place;
    return CLAIM_OK;
}

static claim_status call_at(const char *call, claim_place handle, const struct closure *closure,
                            void *result)
{
    struct place *place = NULL;
    const claim_status status = enter(call, handle, closure, &place);
    return status != CLAIM_OK ? status : message_call(place, closure, result);
}

static void send_to(const char *call, claim_place handle, const struct closure *closure)
{
    struct place *place = NULL;
    const claim_status status = enter(call, handle, closure, &place);
    finish_report(status != CLAIM_OK ? status : message_send(place, closure));
}

claim_status claim_at(claim_place place, claim_fn *fn, void *arg, size_t size)
{
    return call_at("claim_at", place, &(struct closure){fn, arg, size, NULL}, arg);
}

void claim_at_async(claim_place place, claim_fn *fn, const void *arg, size_t size)
{
    const struct place *here = worker_place(this_worker);
    if (here != NULL && place.id == place_handle(here).id && !place_is_closed(here))
        claim_async(fn, (void *)arg, size);
    else
        send_to("claim_at_async", place, &(struct closure){fn, arg, size, NULL});
}

claim_status claim_at_deep(claim_place place, claim_fn *fn, const void *object,
                           const claim_serializer *serializer)
{
    const struct closure closure = closure_deep(fn, object, serializer);
    return call_at("claim_at_deep", place, &closure, NULL);
}

void claim_at_async_deep(claim_place place, claim_fn *fn, const void *object,
                         const claim_serializer *serializer)
{
    const struct closure closure = closure_deep(fn, object, serializer);
    send_to("claim_at_async_deep", place, &closure);
}

claim_place claim_here(void)
{
    const struct place *here = worker_place(this_worker);
    return here != NULL ? place_handle(here) : (claim_place){0};
}
