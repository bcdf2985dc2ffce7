/* Holds: pointers into a part that belong to no activity or thread.
 *
 * Nothing says when a hold will be released, so nothing waits for one. A move fails instead, and
 * the end of the array leaves the held part to its last hold. */
#include "base/error.h"
#include "base/handle.h"
#include "dist/storage/view.h"

#include <claims/place.h>
#include <stdlib.h>

struct part_hold {
    struct array *array;
    unsigned part_index;
};

static claim_status check_place(claim_t claim, claim_place place)
{
    claim_place_info info;
    const claim_status status = claim_place_inspect(place, &info);
    if (status != CLAIM_OK)
        return status;
    if (info.claim.id != claim.id)
        return FAIL(CLAIM_NO_SUCH_PLACE, "the place does not belong to the array's claim");
    if (!place_is_on_this_host(place))
        return FAIL(CLAIM_INVALID, "a part can be held only in the process of its place");
    return CLAIM_OK;
}

static claim_status hold_pinned(struct array *array, claim_place place,
                                const struct array_window *window, claim_part *part,
                                claim_hold *out)
{
    struct part_hold *hold = malloc(sizeof *hold);
    if (hold == NULL)
        return FAIL_NO_MEMORY("a hold on an array");
    const unsigned part_index = layout_part_of(array->now.layout, place);
    *hold = (struct part_hold){array, part_index};
    const claim_status status = handle_open(HANDLE_ARRAY_HOLD, hold, &out->id);
    if (status != CLAIM_OK) {
        free(hold);
        return status;
    }
    array_add_hold(array, part_index);
    *part = view_part(array, part_index, window);
    return CLAIM_OK;
}

claim_status claim_view_hold(claim_view view, claim_place place, claim_part *part, claim_hold *out)
{
    if (part == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "holding an array needs room for the part and for the hold");
    *part = (claim_part){0};
    *out = (claim_hold){0};
    claim_t claim;
    claim_status status = claim_view_check(view);
    if (status == CLAIM_OK)
        status = array_claim(view.array, &claim);
    if (status == CLAIM_OK)
        status = check_place(claim, place);
    struct array_pin pin;
    struct array_window window;
    if (status == CLAIM_OK)
        status = views_pin(1, &view, &pin, &window);
    if (status != CLAIM_OK)
        return status;
    status = hold_pinned(pin.array, place, &window, part, out);
    pins_drop(1, &pin);
    return status;
}

claim_status claim_array_hold(claim_array array, claim_place place, claim_part *part,
                              claim_hold *out)
{
    return claim_view_hold(claim_view_of(array), place, part, out);
}

static claim_status release_here(void *handle)
{
    const uint64_t id = ((const claim_hold *)handle)->id;
    struct part_hold *hold = handle_find(HANDLE_ARRAY_HOLD, id);
    if (hold == NULL || !handle_close(id))
        return FAIL(CLAIM_INVALID, "the hold has been released, or was never taken");
    array_drop_hold(hold->array, hold->part_index);
    free(hold);
    return CLAIM_OK;
}

claim_status claim_array_release(claim_hold hold)
{
    return host_call(handle_host(hold.id), release_here, &hold, sizeof hold);
}
